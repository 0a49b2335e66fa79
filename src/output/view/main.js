// The view's life, as MCP Apps defines it.

import { listen, notify, request } from "./host.js";
import { showResult, showStatus } from "./page.js";

/** @import { ToolResult } from "./page.js" */

/**
 * @typedef {object} HostContext
 * @property {"light" | "dark"} [theme]
 * @property {{variables?: Record<string, string | undefined>}} [styles]
 * @property {{tool?: {name?: string}}} [toolInfo]
 * @property {Record<"top" | "right" | "bottom" | "left", number>} [safeAreaInsets]
 */

/** @type {import("./report.js").ToolCall} */
const toolCall = { arguments: {} };

/**
 * A change has only the fields that differ. The host's font files are not loaded: that needs a network.
 * @param {HostContext} context
 */
function applyContext({ theme, styles, toolInfo, safeAreaInsets: insets }) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  if (styles) {
    for (const name of Array.from(style).filter((it) => it.startsWith("--"))) style.removeProperty(name);
    for (const [name, value] of Object.entries(styles.variables ?? {})) {
      if (name.startsWith("--") && value) style.setProperty(name, value);
    }
  }
  if (insets) document.body.style.padding = `${insets.top}px ${insets.right}px ${insets.bottom}px ${insets.left}px`;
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
  "ui/notifications/tool-result": (/** @type {ToolResult} */ result) => showResult(result, toolCall),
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
  appCapabilities: { availableDisplayModes: ["inline"] },
});
applyContext(/** @type {{hostContext?: HostContext}} */ (greeting).hostContext ?? {});
notify("ui/notifications/initialized");
sizeReporter.observe(document.body, { box: "border-box" });
