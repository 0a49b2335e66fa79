// Serves the host page on loopback, an origin that the server allows by default.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

/** Returns the address of a page that talks to the MCP server at `mcpUrl`. */
export async function serveHostPage(mcpUrl: string): Promise<string> {
  const listener = createServer((request, response) => {
    const [file, type] = request.url === "/host.js" ? ["host.js", "text/javascript"] : ["host.html", "text/html"];
    response.writeHead(200, { "content-type": type }).end(readFileSync(new URL(file, import.meta.url)));
  });
  await once(listener.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(listener.address() as AddressInfo).port}/?server=${mcpUrl}`;
}
