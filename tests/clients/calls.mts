// The official client calls the server at the given URL until its input ends, for
// tests/it/serving/instances.rs. It prints a line for each right answer, and fails on any other.

import assert from "node:assert/strict";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const transport = new StreamableHTTPClientTransport(new URL(process.argv[2]));
const client = new Client({ name: "calls", version: "1" });
await client.connect(transport);
assert(transport.sessionId);
process.stdin.resume();
for (let number = 0; !process.stdin.readableEnded; number++) {
  const result = await client.callTool({ name: "run_query", arguments: { query: `SELECT ${number}` } });
  const [{ text }] = result.content as { text: string }[];
  assert.deepEqual(JSON.parse(text).rows, [[number]], text);
  console.log(number);
}
await transport.terminateSession();
await client.close();
