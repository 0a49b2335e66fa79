// Reads each tool's result into the one shape that the page shows.

import { cellText, columnOf, counted } from "./cells.js";

/** @import { Cell, Column } from "./cells.js" */
/** @typedef {{name?: string, arguments: Record<string, unknown>}} ToolCall */
/** @typedef {{columns: Column[], rows: Cell[][]}} Grid */
/** @typedef {{rows: number, bytes: number, truncated: boolean, expires: string, path?: string, url?: string}} Export */
/** @typedef {{current: Cell, baseline: Cell, change: Cell}} Figures */
/** @typedef {{from: string, to: string}} Period */
/** @typedef {Record<string, Cell | Cell[]>} Terms */

/**
 * @typedef {object} ChartSource
 * @property {Grid} grid
 * @property {unknown} [asked] The `chart` argument.
 * @property {number} [keys] How many leading columns are not measures, where the tool says.
 * @property {boolean} [hasBuckets]
 * @property {Cell[]} [partial]
 * @property {boolean} [isComparison] Whether the measures are one metric's baseline and current value.
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string[]} facts
 * @property {boolean} truncated
 * @property {string[]} notes
 * @property {Grid} grid
 * @property {{label: string, cells: Cell[]}} [footer]
 * @property {ChartSource} [chart]
 * @property {{name: string, value: string, detail?: string}[]} [figures]
 * @property {Export} [file]
 * @property {string} [sql]
 * @property {unknown} [params]
 */

/**
 * @typedef {object} RowSet
 * @property {string[]} columns
 * @property {string[]} types
 * @property {Cell[][]} rows
 * @property {Cell[]} [totals]
 * @property {boolean} truncated
 * @property {boolean} [cached]
 * @property {number} [elapsed_ms]
 * @property {number | null} [rows_read]
 * @property {string} [timezone]
 * @property {string[]} [notes]
 * @property {string} [sql]
 * @property {unknown} [params]
 * @property {Cell[]} [partial]
 * @property {Export} [export]
 */

/**
 * @typedef {Figures & Pick<RowSet, "truncated" | "cached" | "rows_read" | "notes"> & {
 *   drivers: (Figures & {where: Terms, also?: Terms, share: number | null, cause?: string})[],
 *   rest?: Figures, period?: Period, baseline_period?: Period}} Change
 */

const BRIEF_DIGITS = 5;

/** @param {Partial<RowSet>} result */
function factsOf({ cached, elapsed_ms, rows_read, timezone }) {
  const facts = [
    typeof rows_read === "number" && `${counted(rows_read, "row")} read`,
    cached ? "from the cache" : elapsed_ms !== undefined && `${elapsed_ms.toLocaleString("en")} ms`,
    timezone !== undefined && `times in ${timezone}`,
  ];
  return facts.filter((fact) => fact !== false);
}

/**
 * A defined tool may have a parameter named `query`, and a host need not name the tool.
 * @param {ToolCall} call
 */
export function queryOf({ name, arguments: { query } }) {
  if (typeof query !== "string") return undefined;
  const startsAsSql = /^\s*(select|with|from|show|desc|exists|explain|\(|--|#|\/\*)/i;
  return (name ? name.endsWith("run_query") : startsAsSql.test(query)) ? query : undefined;
}

/**
 * The server also takes a list as JSON text, and one item for a list.
 * @param {unknown} list
 * @returns {number}
 */
function listLength(list) {
  if (Array.isArray(list)) return list.length;
  return typeof list === "string" && list ? listLength(parseJson(list) ?? [list]) : 0;
}

/**
 * One row of numbers, as a funnel gives, has no x. Its bars are its columns, as in the PNG.
 * @param {Grid} grid
 * @param {unknown} asked
 * @returns {Grid}
 */
function withAnX(grid, asked) {
  const { columns, rows } = grid;
  const wantsBars = /^\s*(bar|stacked)\s*$/i.test(String(asked));
  if (!wantsBars || rows.length !== 1 || columns.some((it) => it.kind !== "number")) return grid;
  return {
    columns: [columnOf("column", "String"), { ...columns[0], name: "value" }],
    rows: columns.map(({ name }, index) => [name, rows[0][index]]),
  };
}

/**
 * @param {RowSet} result
 * @param {ToolCall} call
 * @returns {Report}
 */
function readRowSet(result, call) {
  const { rows, totals, partial } = result;
  const { table, group_by, chart, params } = call.arguments;
  const columns = result.columns.map((name, index) => columnOf(name, result.types[index]));
  const grid = { columns, rows };
  const isAggregate = result.sql !== undefined && typeof table === "string";
  const hasBuckets = isAggregate && columns[0].name === "bucket" && columns[0].kind === "time";
  const keys = isAggregate ? Number(hasBuckets) + listLength(group_by) : undefined;
  const sql = result.sql ?? queryOf(call);
  const toolTitle = sql === undefined && call.name ? call.name : "Query result";
  return {
    title: isAggregate ? table : toolTitle,
    facts: factsOf(result),
    truncated: result.truncated && !result.export,
    notes: result.notes ?? [],
    grid,
    footer: totals && { label: "Totals", cells: totals },
    // An export's first few rows would pass for the whole.
    chart: result.export ? undefined : { grid: withAnX(grid, chart), asked: chart, keys, hasBuckets, partial },
    file: result.export,
    sql,
    params: result.params ?? params,
  };
}

/**
 * A float without the digits that no one reads. Integers and Decimals are left alone.
 * @param {Cell} cell
 */
function brief(cell) {
  if (typeof cell !== "number" || Number.isInteger(cell)) return cell;
  return Number(Math.abs(cell) >= 10 ** BRIEF_DIGITS ? cell.toFixed() : cell.toPrecision(BRIEF_DIGITS));
}

/**
 * @param {Change} result
 * @param {ToolCall} call
 * @returns {Report}
 */
function readChange(result, { arguments: { metric, table } }) {
  const { drivers, rest } = result;
  /** @type {(name: string, kind?: Column["kind"]) => Column} */
  const column = (name, kind = "number") => ({ name, type: "", kind });
  const text = (/** @type {Cell} */ cell) => cellText(cell, column("", "text"));
  const span = (/** @type {Period | undefined} */ period) => period && `from ${period.from}\nto ${period.to}`;
  const named = (/** @type {Terms} */ terms) =>
    Object.entries(terms)
      .map(([name, it]) => (Array.isArray(it) ? `${name} in ${it.map(text).join(" | ")}` : `${name} = ${text(it)}`))
      .join(", ");
  const hasAlso = drivers.some((driver) => driver.also);
  const hasCause = drivers.some((driver) => driver.cause);
  const columns = [column("segment", "text"), ...["baseline", "current", "change", "share"].map((it) => column(it))];
  if (hasCause) columns.push(column("cause", "text"));
  if (hasAlso) columns.push(column("also", "text"));
  const rows = drivers.map(({ where, also = {}, baseline, current, change, share, cause = "" }) => {
    return [named(where), baseline, current, change, share, ...(hasCause ? [cause] : []), named(also)];
  });
  const others = rest ? [["All other rows", rest.baseline, rest.current, rest.change, "", "", ""]] : [];
  const compared = [["All rows", result.baseline, result.current], ...rows, ...others];
  return {
    title: `Change in ${metric || "count"}${table ? ` of ${table}` : ""}`,
    facts: factsOf(result),
    truncated: result.truncated,
    notes: result.notes ?? [],
    grid: { columns, rows: rows.map((row) => row.map(brief)) },
    footer: rest && { label: "All other rows", cells: others[0].map(brief) },
    chart: { grid: { columns: columns.slice(0, 3), rows: compared }, asked: "bar", keys: 1, isComparison: true },
    figures: [
      { name: "Baseline", value: text(brief(result.baseline)), detail: span(result.baseline_period) },
      { name: "Current", value: text(brief(result.current)), detail: span(result.period) },
      { name: "Change", value: (Number(result.change) > 0 ? "+" : "") + text(brief(result.change)) },
    ],
  };
}

/**
 * @param {string} text
 * @returns {Record<string, unknown> | undefined}
 */
export function parseJson(text) {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

/**
 * Undefined for text that is none of our results.
 * @param {string} text
 * @param {ToolCall} call
 */
export function readReport(text, call) {
  const result = parseJson(text) ?? {};
  if ([result.columns, result.types, result.rows].every(Array.isArray)) {
    return readRowSet(/** @type {RowSet} */ (result), call);
  }
  return Array.isArray(result.drivers) ? readChange(/** @type {Change} */ (result), call) : undefined;
}
