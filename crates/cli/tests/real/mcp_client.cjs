// Gates the repository, carries a run to its end, and prints what it saw.
// The client checks results against their schemas.

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
  const client = new Client({ name: "tests", version: "1" });
  const server = { command: "lanelog", args: ["serve", "mcp"], env: process.env };
  await client.connect(new StdioClientTransport(server));
  await client.listTools();
  const progress = [];
  const onprogress = ({ message }) => progress.push(message);
  const call = async (name, fields) => {
    const reply = await client.callTool({ name, arguments: fields }, undefined, { onprogress });
    return reply.structuredContent;
  };

  const { verdict } = await call("gate", {});
  const { session } = await call("submit", { request: "Go", approval: "caller", wait_seconds: 0 });
  const { approval } = await call("status", { session });
  const answer = { approval_id: approval.id, decision: "approve" };
  const { result: envelope } = await call("approve", answer);
  await client.close();
  console.log(JSON.stringify({ verdict, envelope, progress }));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
