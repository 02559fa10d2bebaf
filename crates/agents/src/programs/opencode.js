import { callLanelog } from "../hooks/bridge.js";

const TOOLS = new Map([["bash", "Bash"], ["read", "Read"], ["edit", "Edit"], ["write", "Write"]]);
const TOAST_MS = 60_000;

/**
 * @typedef {object} Turn
 * @property {string} [lastWords]
 * @property {Map<string, object>} calls The model calls that lanelog has not heard of, by id.
 * @property {boolean} isAtWork
 */

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Lanelog = async ({ client, directory }) => {
  // `opencode run` ends with its first turn, so nothing can send it back.
  const isOneShot = process.argv.includes("run");
  let isClosing = false;
  /** @type {Map<string, Turn>} */
  const turns = new Map();
  /** @type {Map<string, string>} */
  const parents = new Map();
  /** @type {Set<string>} */
  const countedCalls = new Set();
  /** @type {Promise<unknown>} */
  let stops = Promise.resolve();

  /**
   * A subagent's work belongs to the conversation that started it.
   * @param {string} session
   * @returns {string}
   */
  const conversationOf = (session) => {
    const parent = parents.get(session);
    return parent ? conversationOf(parent) : session;
  };

  /** @param {string} message */
  const tellPerson = (message) => {
    if (isOneShot || isClosing) {
      console.error(message);
    } else {
      void client.tui.showToast({ body: { message, variant: "warning", duration: TOAST_MS } });
    }
  };

  /**
   * @param {string} event
   * @param {string} session
   * @param {object} [fields]
   */
  const call = async (event, session, fields) => {
    const reply = await callLanelog({ hook_event_name: event, session_id: session, cwd: directory, ...fields });
    if (reply.systemMessage) tellPerson(reply.systemMessage);
    return reply;
  };

  /**
   * @param {string} session
   * @param {Turn} turn
   */
  const stop = async (session, turn) => {
    const calls = [...turn.calls.values()];
    turn.calls.clear();
    const fields = { last_assistant_message: turn.lastWords, model_calls: calls, cannot_go_on: isOneShot };
    const { reason } = await call("Stop", session, fields);
    if (!reason) return;
    const body = { parts: [{ type: /** @type {const} */ ("text"), text: reason }] };
    const sent = isClosing ? undefined : await client.session.promptAsync({ path: { id: session }, body });
    if (!sent || sent.error) tellPerson(reason);
  };

  /** @param {Extract<Parameters<NonNullable<import("@opencode-ai/plugin").Hooks["event"]>>[0]["event"], { type: "message.updated" }>["properties"]["info"]} message */
  const countCall = (message) => {
    if (message.role !== "assistant" || !message.time.completed || countedCalls.has(message.id)) return;
    countedCalls.add(message.id);
    const { input, output, reasoning, cache } = message.tokens;
    turns.get(conversationOf(message.sessionID))?.calls.set(message.id, {
      model: message.modelID,
      input_tokens: input,
      cached_input_tokens: cache.read,
      cache_write_tokens: cache.write,
      output_tokens: output + reasoning,
      cost_usd: message.cost,
    });
  };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parents.has(sessionID)) return;
      turns.set(sessionID, { calls: turns.get(sessionID)?.calls ?? new Map(), isAtWork: true });
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : []));
      const reply = await call("UserPromptSubmit", sessionID, { prompt: prompt.join("\n") });
      const text = reply.hookSpecificOutput?.additionalContext;
      if (text) {
        const id = `${parts.at(-1)?.id ?? "prt_"}lanelog`;
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!TOOLS.has(tool)) return;
      const input = { command: args.command, workdir: args.workdir, file_path: args.filePath };
      const reply = await call("PreToolUse", conversationOf(sessionID), { tool_name: TOOLS.get(tool), tool_input: input });
      const denial = reply.hookSpecificOutput?.permissionDecisionReason;
      if (denial) throw new Error(denial);
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      const turn = turns.get(sessionID);
      if (turn) turn.lastWords = text;
    },
    event: async ({ event }) => {
      if (event.type === "session.created" || event.type === "session.updated") {
        const { id, parentID } = event.properties.info;
        if (parentID) parents.set(id, parentID);
      } else if (event.type === "message.updated") {
        countCall(event.properties.info);
      } else if (event.type === "session.error" && event.properties.error?.name === "MessageAbortedError") {
        // The person has cut the turn off. Its work is checked at the next stop.
        const turn = turns.get(event.properties.sessionID ?? "");
        if (turn) turn.isAtWork = false;
      } else if (event.type === "session.idle") {
        const session = event.properties.sessionID;
        const turn = turns.get(session);
        if (!turn?.isAtWork) return;
        turn.isAtWork = false;
        stops = Promise.allSettled([stops, stop(session, turn)]);
      }
    },
    dispose: async () => {
      isClosing = true;
      await stops;
      await Promise.all([...turns.keys()].map((session) => call("SessionEnd", session)));
    },
  };
};
