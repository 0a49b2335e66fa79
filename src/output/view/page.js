// What the page holds while it waits, and for a result or an error.

import { button, html } from "./dom.js";
import { drawnResult } from "./drawn.js";
import { openLink } from "./host.js";
import { parseJson, queryOf, readReport, textOf } from "./report.js";
import { counted } from "./table/cells.js";
import { copyText } from "./table/saving.js";

/** @import { Export, Report, ToolCall, ToolResult } from "./report.js" */

const BYTE_UNITS = ["bytes", "kB", "MB", "GB", "TB"];

/** @param {import("./dom.js").Child[]} parts */
function showParts(...parts) {
  document.querySelector("main")?.remove();
  document.body.append(html("main", {}, ...parts));
}

/**
 * @param {Pick<Report, "sql" | "params">} query
 * @param {boolean} isOpen
 */
function sqlSection({ sql, params }, isOpen) {
  if (sql === undefined) return undefined;
  const values = !!params && html("pre", { "aria-label": "Parameters" }, JSON.stringify(params));
  const status = html("span", { class: "soft", role: "status" });
  const copy = button({}, () => (status.textContent = copyText(sql) ? "Copied." : "Select the text to copy it."), "Copy SQL");
  return html("details", { open: isOpen || undefined }, html("summary", {}, "SQL"), html("pre", {}, sql), values, html("p", { class: "controls copying" }, copy, status));
}

/** @param {Export} file */
function exportSection({ rows, bytes, truncated, expires, path, url }) {
  const unit = Math.min(Math.floor(Math.log10(bytes || 1) / 3), BYTE_UNITS.length - 1);
  const size = `${Number((bytes / 1000 ** unit).toFixed(1))} ${BYTE_UNITS[unit]}`;
  const place = html("code", { role: "status" }, path);
  const hasExpired = () => Date.parse(expires) <= Date.now();
  const kept = html("p", { class: "soft" }, `${size} · kept until ${new Date(expires).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}`);
  const expired = html("p", { class: "warning", role: "status" }, "This export has expired. Ask for it again.");
  const about = html(
    "div",
    {},
    html("strong", {}, `Exported ${counted(rows, "row")}`),
    truncated && html("span", { class: "warning" }, " · cut short"),
    hasExpired() ? expired : kept,
    !hasExpired() && place,
  );
  const download = async () => {
    if (hasExpired()) kept.replaceWith(expired);
    else if (url && !(await openLink(url))) place.textContent = url;
  };
  const isLink = /^https?:\/\//.test(url ?? "") && !hasExpired();
  return html("div", { class: "card row", role: "group", "aria-label": "Export" }, about, isLink && button({}, download, "Download"));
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
export function showResult(result, call) {
  const text = textOf(result);
  if (result.isError) {
    const { message = text, hint } = parseJson(text) ?? {};
    const parts = [html("p", {}, String(message)), !!hint && html("p", { class: "soft" }, String(hint))];
    const alert = html("section", { class: "card error", role: "alert" }, html("h1", {}, "The call failed"), ...parts);
    return showParts(alert, sqlSection({ sql: queryOf(call), params: call.arguments.params }, true));
  }
  // This stays if a host has altered the text so that it cannot be shown as a report.
  showParts(html("pre", {}, text || "The result has no text."));
  const source = result._meta?.["clickhouse/view"];
  const report = readReport(text, { ...call, name: source?.tool ?? call.name });
  if (!report) return;
  const { parts, load } = drawnResult(report, call.arguments, source);
  showParts(report.file && exportSection(report.file), ...parts, sqlSection(report, false));
  void load();
}
