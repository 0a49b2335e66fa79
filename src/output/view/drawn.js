// The chart and the table. The table is at first the one that the model got, until the server's own answer comes.

import { chartControls } from "./chart/controls.js";
import { figureOf } from "./chart/figure.js";
import { button, html } from "./dom.js";
import { host, request } from "./host.js";
import { gridOf, parseJson, textOf } from "./report.js";
import { replaceTable, tableSection } from "./table/table.js";

/** @import { Chart, Choice } from "./chart/model.js" */
/** @import { Report, RowSet, Source, ToolResult } from "./report.js" */
/** @typedef {{charts: Chart[], unfit: string | null, subtitle: string, table: RowSet | null, rerun: string | null}} Drawn */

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
  const reply = await request("tools/call", { name: DATA_TOOL, arguments: asked }).catch((/** @type {Error} */ error) => error);
  const answer = reply instanceof Error ? { message: reply.message } : (parseJson(textOf(/** @type {ToolResult} */ (reply))) ?? {});
  if (Array.isArray(answer.charts)) return /** @type {Drawn} */ (answer);
  return `The chart could not be fetched: ${typeof answer.message === "string" ? answer.message : "the reply was empty."}`;
}

/**
 * `load` fills the parts in, once they are on the page.
 * @param {Report} report
 * @param {Record<string, unknown>} given The arguments of the model's call.
 * @param {Source} [source]
 */
export function drawnResult(report, given, source) {
  const header = (subtitle = "") => html("header", {}, html("h1", {}, report.title), html("p", { class: "soft" }, subtitle));
  const figures = html("section", { class: "charts" }, header());
  const status = html("p", { class: "soft lasting", role: "status" });
  const title = () => figures.querySelector("h1")?.textContent ?? "";
  let { grid } = report;
  let table = tableSection(grid, title);
  table.hidden = !report.isRows && !grid.rows.length;
  let latest = 0;
  let [figure, caution] = [source?.figure, ""];
  /** The choice that was last asked for, which a second one builds on even if it has not come. */
  let wanted = /** @type {Choice} */ ({});
  let restore = () => {};

  /** @param {Choice} [choice] */
  async function load(choice) {
    if (!report.hasChart) return;
    if (!source || !host.callsTools) return void (status.textContent = NOT_PASSED_ON);
    const turn = ++latest;
    wanted = choice ?? {};
    figures.ariaBusy = "true";
    const timer = setTimeout(() => (status.textContent = "The chart has not come yet."), PATIENCE_MS);
    const drawn = await askServer({ tool: source.tool, arguments: given, figure, choice });
    clearTimeout(timer);
    if (turn !== latest) return;
    if (typeof drawn === "string") {
      status.replaceChildren(`${caution} ${drawn} `, button({}, () => void load(choice), "Try again"));
      restore();
    } else {
      if (drawn.rerun) [figure, caution] = [drawn.rerun, READ_AGAIN];
      status.textContent = caution;
      if (drawn.table) table = replaceTable(table, tableSection((grid = gridOf(drawn.table)), title));
      restore = () => show(drawn, choice);
      restore();
    }
    figures.ariaBusy = null;
  }

  /**
   * @param {Drawn} drawn
   * @param {Choice} [chosen]
   */
  function show({ charts, unfit, subtitle }, chosen) {
    const choice = (wanted = chosen ?? {});
    const { hidden = [] } = choice;
    const flip = (/** @type {number} */ series) => {
      const now = wanted.hidden ?? [];
      void load({ ...wanted, hidden: now.includes(series) ? now.filter((it) => it !== series) : [...now, series] });
    };
    const shown = charts.map((chart, index) => figureOf(chart, index === 0 ? { hidden, flip } : undefined));
    const canChoose = report.isRows && grid.rows.length > 1 && grid.columns.length > 1 && grid.columns.some((it) => it.isMeasure);
    const isWanted = chosen !== undefined || !!given.chart;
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
