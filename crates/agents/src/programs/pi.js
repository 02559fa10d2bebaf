import { callLanelog } from "../hooks/bridge.js";

const TOOLS = new Map([["bash", "Bash"], ["read", "Read"], ["edit", "Edit"], ["write", "Write"]]);

/**
 * @param {string} event
 * @param {import("@earendil-works/pi-coding-agent").ExtensionContext} context
 * @param {object} [fields]
 */
async function call(event, context, fields) {
  const session = context.sessionManager.getSessionId();
  const reply = await callLanelog({ hook_event_name: event, session_id: session, cwd: context.cwd, ...fields });
  if (reply.systemMessage && context.hasUI) {
    context.ui.notify(reply.systemMessage, "warning");
  } else if (reply.systemMessage) {
    console.error(reply.systemMessage);
  }
  return reply;
}

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function lanelog(pi) {
  /** @type {object[]} The model calls that lanelog has not heard of. */
  const calls = [];
  let lastWords = "";

  pi.on("session_start", async (_event, context) => {
    await call("SessionStart", context);
  });

  pi.on("before_agent_start", async (event, context) => {
    // Another extension may start a turn, with no prompt.
    const prompt = event.messageType === "custom" ? undefined : event.prompt;
    const reply = await call("UserPromptSubmit", context, { prompt });
    const content = reply.hookSpecificOutput?.additionalContext;
    return content ? { message: { customType: "lanelog", content, display: true } } : undefined;
  });

  pi.on("tool_call", async (event, context) => {
    if (!TOOLS.has(event.toolName)) return undefined;
    const { command, path } = /** @type {Record<string, unknown>} */ (event.input);
    const fields = { tool_name: TOOLS.get(event.toolName), tool_input: { command, file_path: path } };
    const reply = await call("PreToolUse", context, fields);
    const reason = reply.hookSpecificOutput?.permissionDecisionReason;
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    lastWords = message.content.map((block) => (block.type === "text" ? block.text : "")).join("");
    calls.push({
      model: message.model,
      input_tokens: message.usage.input,
      cached_input_tokens: message.usage.cacheRead,
      cache_write_tokens: message.usage.cacheWrite,
      output_tokens: message.usage.output,
      cost_usd: message.usage.cost.total,
    });
  });

  pi.on("agent_before_settle", async ({ entries, outcome }, context) => {
    const fields = { last_assistant_message: lastWords, model_calls: calls.splice(0), cannot_go_on: outcome !== "completed" };
    const { reason } = await call("Stop", context, fields);
    if (!reason) return undefined;
    return {
      entries: [...entries, { type: "custom_message", customType: "lanelog", content: reason, display: true }],
      continue: true,
    };
  });

  pi.on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") await call("SessionEnd", context, { model_calls: calls.splice(0) });
  });
}
