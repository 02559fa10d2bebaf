// `lanelog init` writes this file anew, and `lanelog init --remove` deletes it. Do not edit it.
import { spawn } from "node:child_process";

const COMMAND = "lanelog hook AGENT";

/**
 * @typedef {object} Reply
 * @property {string} [reason] Why the agent is sent back.
 * @property {string} [systemMessage] What the person is to be told.
 * @property {{ additionalContext?: string, permissionDecisionReason?: string }} [hookSpecificOutput]
 */

/**
 * Tells lanelog of one event. It never throws, so a fault here traps nobody.
 * @param {{ hook_event_name: string, session_id: string, cwd: string } & Record<string, unknown>} payload
 * @returns {Promise<Reply>}
 */
export async function callLanelog(payload) {
  try {
    const printed = await run(payload.cwd, JSON.stringify(payload));
    return JSON.parse(printed || "{}");
  } catch (error) {
    return { systemMessage: `lanelog: unverified, because its hook failed (${error}). Run \`lanelog doctor\`.` };
  }
}

/**
 * @param {string} cwd
 * @param {string} input
 * @returns {Promise<string>}
 */
function run(cwd, input) {
  return new Promise((resolve, reject) => {
    const child = spawn("sh", ["-c", COMMAND], { cwd, stdio: ["pipe", "pipe", "ignore"] });
    let printed = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (printed += text));
    child.on("error", reject);
    child.on("close", (code) => (code === 0 ? resolve(printed) : reject(`exit ${code}`)));
    // Where lanelog is not installed, nothing reads the input.
    child.stdin.on("error", () => {}).end(input);
  });
}
