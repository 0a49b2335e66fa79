// The chart and the table. The table is at first the one that the model got, until the server's own answer comes.

import { chartControls } from "./chart/controls.js";
import { figureOf } from "./chart/figure.js";
import { html } from "./dom.js";
import { host, request } from "./host.js";
import { gridOf, parseJson, textOf } from "./report.js";
import { tableSection } from "./table/table.js";

/** @import { Chart, Choice } from "./chart/model.js" */
/** @import { Report, RowSet, ToolCall, ToolResult } from "./report.js" */
/** @typedef {{charts: Chart[], unfit: string | null, subtitle: string, table: RowSet | null, is_rerun: boolean}} Drawn */

const DATA_TOOL = "result_view_data";
const NOT_PASSED_ON = "This client does not let the view ask the server for a chart, so this is the table that the assistant got.";
const READ_AGAIN = "These rows were read for this view, so they may be newer than those that the assistant got.";
/** A host that ignores the call never says so. A reply that comes later is still shown. */
const PATIENCE_MS = 15_000;

/**
 * A failure is given as words for the person.
 * @param {object} asked
 * @returns {Promise<Drawn | string>}
 */
async function askServer(asked) {
  const reply = host.callsTools && (await request("tools/call", { name: DATA_TOOL, arguments: asked }).catch(() => undefined));
  const answer = parseJson(reply ? textOf(/** @type {ToolResult} */ (reply)) : "") ?? {};
  if (Array.isArray(answer.charts)) return /** @type {Drawn} */ (answer);
  return typeof answer.message === "string" ? `The chart could not be fetched: ${answer.message}` : NOT_PASSED_ON;
}

/**
 * `load` fills the parts in, once they are on the page.
 * @param {Report} report
 * @param {ToolCall} call
 */
export function drawnResult(report, call) {
  const header = (subtitle = "") => html("header", {}, html("h1", {}, report.title), html("p", { class: "soft" }, subtitle));
  const figures = html("section", { class: "charts" }, header());
  const status = html("p", { class: "soft", role: "status" });
  const title = () => figures.querySelector("h1")?.textContent ?? "";
  let { grid } = report;
  let table = tableSection(grid, title);
  table.hidden = !report.isRows && !grid.rows.length;
  let latest = 0;

  /** @param {Choice} [choice] */
  async function load(choice) {
    if (!report.hasChart) return;
    const turn = ++latest;
    figures.ariaBusy = "true";
    const timer = setTimeout(() => (status.textContent = "The chart has not come yet. This is the table that the assistant got."), PATIENCE_MS);
    const drawn = report.tool ? await askServer({ tool: report.tool, arguments: call.arguments, choice }) : NOT_PASSED_ON;
    clearTimeout(timer);
    if (turn !== latest) return;
    status.textContent = typeof drawn === "string" ? drawn : drawn.is_rerun ? READ_AGAIN : "";
    if (typeof drawn !== "string") show(drawn, choice);
    figures.ariaBusy = null;
  }

  /**
   * @param {Drawn} drawn
   * @param {Choice} [chosen]
   */
  function show({ charts, unfit, subtitle, table: rows }, chosen) {
    if (rows) {
      grid = gridOf(rows);
      const whole = tableSection(grid, title);
      table.replaceWith(whole);
      table = whole;
    }
    const choice = chosen ?? {};
    const { hidden = [] } = choice;
    const flip = (/** @type {number} */ series) =>
      void load({ ...choice, hidden: hidden.includes(series) ? hidden.filter((it) => it !== series) : [...hidden, series] });
    const shown = charts.map((chart, index) => figureOf(chart, index === 0 ? { hidden, flip } : undefined));
    const canChoose = report.isRows && grid.rows.length > 1 && grid.columns.length > 1 && grid.columns.some((it) => it.isMeasure);
    const isWanted = chosen !== undefined || !!call.arguments.chart;
    const focused = document.activeElement?.getAttribute("data-key");
    figures.replaceChildren(
      ...(shown.length ? shown.map((it) => it.element) : [header(subtitle), html("p", { class: "soft" }, (isWanted && unfit) || "")]),
      ...(canChoose ? [chartControls(grid.columns, charts[0], choice, (it) => void load(it))] : []),
    );
    for (const { draw } of shown) draw();
    // The control that was just used has been replaced by its like.
    if (focused) /** @type {HTMLElement | null} */ (figures.querySelector(`[data-key="${focused}"]`))?.focus();
  }

  return { parts: [figures, status, table], load };
}
