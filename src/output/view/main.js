// The view's life, as MCP Apps defines it.

import { followDisplayMode, host, listen, notify, request } from "./host.js";
import { showResult, showStatus } from "./page.js";
import { copyExactly } from "./table/saving.js";

/** @import { ToolResult } from "./report.js" */

/**
 * @typedef {object} HostContext
 * @property {"light" | "dark"} [theme]
 * @property {{variables?: Record<string, string | undefined>}} [styles]
 * @property {string} [displayMode]
 * @property {string[]} [availableDisplayModes]
 * @property {{tool?: {name?: string}}} [toolInfo]
 * @property {Record<"top" | "right" | "bottom" | "left", number>} [safeAreaInsets]
 */

/** @type {import("./report.js").ToolCall} */
const toolCall = { arguments: {} };

/**
 * A change has only the fields that differ. The host's font files are not loaded: that needs a network.
 * @param {HostContext} context
 */
function applyContext({ theme, styles, toolInfo, safeAreaInsets: insets, displayMode, availableDisplayModes }) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  if (styles) {
    for (const name of Array.from(style).filter((it) => it.startsWith("--"))) style.removeProperty(name);
    for (const [name, value] of Object.entries(styles.variables ?? {})) {
      if (name.startsWith("--") && value) style.setProperty(name, value);
    }
  }
  if (insets) document.body.style.padding = `${insets.top}px ${insets.right}px ${insets.bottom}px ${insets.left}px`;
  if (displayMode) followDisplayMode(displayMode);
  host.hasFullScreen = availableDisplayModes?.includes("fullscreen") ?? host.hasFullScreen;
  toolCall.name = toolInfo?.tool?.name ?? toolCall.name;
}

const sizeReporter = new ResizeObserver(() => {
  const height = Math.ceil(document.body.getBoundingClientRect().height);
  notify("ui/notifications/size-changed", { width: window.innerWidth, height });
});

listen({
  "ui/notifications/tool-input": (/** @type {{arguments?: Record<string, unknown>}} */ input) => {
    toolCall.arguments = input.arguments ?? {};
    showStatus("Running…", toolCall);
  },
  "ui/notifications/tool-result": (/** @type {ToolResult} */ result) => showResult(result, { ...toolCall }),
  "ui/notifications/tool-cancelled": (/** @type {{reason?: string}} */ { reason }) =>
    showStatus(reason ? `Cancelled: ${reason}` : "Cancelled.", toolCall),
  "ui/notifications/host-context-changed": applyContext,
  "ui/resource-teardown": () => sizeReporter.disconnect(),
  ping: () => {},
});

showStatus("Waiting for the call…", toolCall);
const greeting = await request("ui/initialize", {
  protocolVersion: "2026-01-26",
  appInfo: { name: "clickhouse-result", version: "1" },
  appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
});
const { hostContext = {}, hostCapabilities = {} } = /** @type {{hostContext?: HostContext, hostCapabilities?: object}} */ (greeting);
host.callsTools = "serverTools" in hostCapabilities;
host.savesFiles = "downloadFile" in hostCapabilities;
applyContext(hostContext);
addEventListener("copy", copyExactly);
notify("ui/notifications/initialized");
sizeReporter.observe(document.body, { box: "border-box" });
