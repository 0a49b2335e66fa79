// Runs the given program with --demo, and serves the host page for it until either is stopped.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

import { serveHostPage } from "./serve.ts";

const server = spawn(process.argv[2], ["--demo", "--http", "0"], { stdio: ["ignore", "inherit", "pipe"] });
server.on("exit", (code) => process.exit(code ?? 1));
process.on("SIGTERM", () => server.kill());

for await (const line of createInterface(server.stderr)) {
  console.error(line);
  if (line.includes('"listening"')) {
    const { address } = JSON.parse(line) as { address: string };
    console.log(`\nOpen ${await serveHostPage(`http://${address}/mcp`)}\n`);
  }
}
