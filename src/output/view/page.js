// What the page holds while it waits, and for a result or an error.

import { counted } from "./cells.js";
import { chartSection } from "./chart.js";
import { button, html } from "./dom.js";
import { openLink } from "./host.js";
import { parseJson, queryOf, readReport } from "./report.js";
import { tableSection } from "./table.js";

/** @import { Export, Report, ToolCall } from "./report.js" */
/** @typedef {{content?: {type: string, text?: string}[], isError?: boolean}} ToolResult */

const BYTE_UNITS = ["bytes", "kB", "MB", "GB", "TB"];

/** @param {import("./dom.js").Child[]} parts */
function showParts(...parts) {
  document.querySelector("main")?.remove();
  document.body.append(html("main", {}, ...parts));
}

/**
 * The server puts names and SQL in backticks.
 * @param {string} sentence
 */
function withCode(sentence) {
  return sentence.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/**
 * @param {Pick<Report, "sql" | "params">} query
 * @param {boolean} isOpen
 */
function sqlSection({ sql, params }, isOpen) {
  if (sql === undefined) return undefined;
  const values = !!params && html("pre", { "aria-label": "Parameters" }, JSON.stringify(params));
  return html("details", { open: isOpen || undefined }, html("summary", {}, "SQL"), html("pre", {}, sql), values);
}

/** @param {Export} file */
function exportSection({ rows, bytes, truncated, expires, path, url }) {
  const unit = Math.min(Math.floor(Math.log10(bytes || 1) / 3), BYTE_UNITS.length - 1);
  const size = `${Number((bytes / 1000 ** unit).toFixed(1))} ${BYTE_UNITS[unit]}`;
  const place = html("code", { role: "status" }, path);
  const about = html(
    "div",
    {},
    html("strong", {}, `Exported ${counted(rows, "row")}`),
    truncated && html("span", { class: "warning" }, " · cut short"),
    html("p", { class: "soft" }, `${size} · kept until ${expires}`),
    place,
  );
  const download = async () => {
    if (url && !(await openLink(url))) place.textContent = url;
  };
  const isLink = /^https?:\/\//.test(url ?? "");
  return html("div", { class: "card row", role: "group", "aria-label": "Export" }, about, isLink && button({}, download, "Download"));
}

/** @param {Report} report */
function showReport(report) {
  const { title, facts, truncated, figures, file, notes } = report;
  const chart = report.chart && chartSection(report.chart);
  const cut = truncated && html("span", { class: "warning" }, "Incomplete result", facts.length > 0 && " · ");
  const cards = figures?.map(({ name, value, detail }) => {
    const parts = [html("dd", { class: "figure" }, value), html("dd", { class: "soft" }, detail)];
    return html("div", { class: "card" }, html("dt", {}, name), ...parts);
  });
  showParts(
    html("header", { class: "row" }, html("h1", {}, title), html("p", { class: "soft" }, cut, facts.join(" · "))),
    cards && html("dl", { class: "figures" }, ...cards),
    file && exportSection(file),
    chart?.element,
    (!figures || report.grid.rows.length > 0) && tableSection(report),
    notes.length > 0 && html("ul", { class: "notes", "aria-label": "Notes" }, ...notes.map((note) => html("li", {}, ...withCode(note)))),
    sqlSection(report, false),
  );
  chart?.draw();
}

/**
 * @param {string} status
 * @param {ToolCall} call
 */
export function showStatus(status, call) {
  showParts(html("p", { class: "soft", role: "status" }, status), sqlSection({ sql: queryOf(call) }, false));
}

/**
 * @param {ToolResult} result
 * @param {ToolCall} call
 */
export function showResult({ content, isError }, call) {
  const text = content?.find((block) => block.type === "text")?.text ?? "";
  if (isError) {
    const { message = text, hint } = parseJson(text) ?? {};
    const parts = [html("p", {}, String(message)), !!hint && html("p", { class: "soft" }, String(hint))];
    const alert = html("section", { class: "card error", role: "alert" }, html("h1", {}, "The call failed"), ...parts);
    return showParts(alert, sqlSection({ sql: queryOf(call), params: call.arguments.params }, true));
  }
  // This stays if a host has altered the text so that it cannot be shown as a report.
  showParts(html("pre", {}, text || "The result has no text."));
  const report = readReport(text, call);
  if (report) showReport(report);
}
