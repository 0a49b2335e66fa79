// A small MCP Apps host: the official client and AppBridge, and the view in a sandboxed frame.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { AppBridge, type McpUiHostContext, PostMessageTransport, RESOURCE_MIME_TYPE, getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";

import { EXAMPLES, type ToolCall } from "./examples.ts";

/** What the specification has a host enforce for a view that declares no domains. */
const DEFAULT_CSP =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; " +
  "img-src 'self' data:; media-src 'self' data:; connect-src 'none'";
const IDENTITY = { name: "view-host", version: "1" };

const field = (id: string) => document.getElementById(id) as HTMLInputElement;
const output = document.querySelector("output")!;
const theme = () => (field("dark").checked ? "dark" : "light");

declare global {
  interface Window {
    /** For the browser test, which also sends what no call would. */
    bridge?: AppBridge;
  }
}

async function connect(key: string): Promise<Client> {
  const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: [RESOURCE_MIME_TYPE] } };
  const client = new Client(IDENTITY, { capabilities: { extensions } });
  const url = new URL(new URLSearchParams(location.search).get("server") ?? "");
  const headers: HeadersInit = key ? { authorization: `Bearer ${key}` } : {};
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers } }));
  return client;
}

/** Shows the tool's view in a new frame, and returns once that has shaken hands. */
async function mount(client: Client, name: string): Promise<AppBridge> {
  const tool = (await client.listTools()).tools.find((it) => it.name === name);
  const uri = tool && getToolUiResourceUri(tool);
  if (!uri) throw new Error(`This key has no tool ${name} with a view.`);
  const [resource] = (await client.readResource({ uri })).contents;
  if (resource.mimeType !== RESOURCE_MIME_TYPE || !("text" in resource)) throw new Error(`${uri} is no view.`);

  await window.bridge?.teardownResource({});
  await window.bridge?.close();
  document.querySelector("iframe")?.remove();
  const frame = document.createElement("iframe");
  frame.title = "View";
  frame.sandbox.add("allow-scripts");
  frame.classList.toggle("narrow", field("narrow").checked);
  frame.srcdoc = resource.text.replace("<head>", `<head><meta http-equiv="Content-Security-Policy" content="${DEFAULT_CSP}">`);
  document.body.append(frame);

  const passesOn = field("calls").checked;
  const capabilities = { openLinks: {}, downloadFile: {}, ...(passesOn && { serverTools: {} }) };
  const hostContext: McpUiHostContext = { theme: theme(), toolInfo: { tool }, availableDisplayModes: ["inline", "fullscreen"] };
  const bridge = new AppBridge(null, IDENTITY, capabilities, { hostContext });
  if (passesOn) bridge.oncalltool = (params) => client.callTool(params);
  bridge.onrequestdisplaymode = async ({ mode }) => {
    frame.classList.toggle("full", mode === "fullscreen");
    return { mode };
  };
  bridge.ondownloadfile = async ({ contents: [file] }) => {
    if (file.type !== "resource" || !("text" in file.resource)) return { isError: true };
    const link = { href: URL.createObjectURL(new Blob([file.resource.text])), download: file.resource.uri.replace("file:///", "") };
    Object.assign(document.createElement("a"), link).click();
    return {};
  };
  bridge.addEventListener("sizechange", ({ height }) => (frame.style.height = `${height}px`));
  bridge.onopenlink = async ({ url }) => {
    window.open(url, "_blank", "noopener");
    return {};
  };
  const initialized = new Promise((resolve) => bridge.addEventListener("initialized", resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow!, frame.contentWindow!));
  await initialized;
  return (window.bridge = bridge);
}

const clients = new Map<string, Client>();

async function call(): Promise<void> {
  const [key, name] = [field("key").value, field("tool").value];
  const request: ToolCall = { name, arguments: JSON.parse(field("arguments").value) };
  const client = clients.get(key) ?? (await connect(key));
  clients.set(key, client);
  const bridge = await mount(client, name);
  await bridge.sendToolInput({ arguments: request.arguments });
  await bridge.sendToolResult(await client.callTool(request));
  // Messages keep their order, so the view has shown the result once it answers this.
  await bridge.request({ method: "ping" });
}

function chooseExample(): void {
  const example = EXAMPLES[field("example").value as keyof typeof EXAMPLES];
  field("tool").value = example.name;
  field("arguments").value = JSON.stringify(example.arguments);
}

field("example").append(...Object.keys(EXAMPLES).map((name) => new Option(name)));
field("example").addEventListener("change", chooseExample);
chooseExample();
field("dark").addEventListener("change", () => {
  document.documentElement.style.colorScheme = theme();
  void window.bridge?.sendHostContextChange({ theme: theme() });
});
field("narrow").addEventListener("change", () => document.querySelector("iframe")?.classList.toggle("narrow"));
document.forms[0].addEventListener("submit", async (event) => {
  event.preventDefault();
  output.value = "Calling…";
  output.value = await call().then(() => "Done", (error) => `Failed: ${error}`);
});
