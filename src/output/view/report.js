// Reads the text that the model got into a table.

import { cellText, columnOf } from "./table/cells.js";

/** @import { Cell, Column } from "./table/cells.js" */
/** @typedef {{name?: string, arguments: Record<string, unknown>}} ToolCall */
/** @typedef {{tool: string, figure: string}} Source */
/** @typedef {{content?: {type: string, text?: string}[], isError?: boolean, _meta?: {"clickhouse/view"?: Source}}} ToolResult */
/** @typedef {{columns: Column[], rows: Cell[][], totals?: Cell[], truncated: boolean}} Grid */
/** @typedef {{rows: number, bytes: number, truncated: boolean, expires: string, path?: string, url?: string}} Export */
/** @typedef {{current: Cell, baseline: Cell, change: Cell}} Figures */
/** @typedef {Record<string, Cell | Cell[]>} Terms */
/** @typedef {Figures & {where: Terms, also?: Terms, share: number | null, cause?: string}} Driver */
/** @typedef {Figures & {drivers: Driver[], rest?: Figures, truncated: boolean}} Change */
/** @typedef {{kind: string, from: string, to: string, where: Terms, expected: Cell, actual: Cell, unit?: string}} Anomaly */

/**
 * @typedef {object} Report
 * @property {string} title It stands until a chart comes with its own.
 * @property {Grid} grid
 * @property {boolean} isRows Whether they are a query's rows, rather than a tool's findings.
 * @property {boolean} hasChart
 * @property {Export} [file]
 * @property {string} [sql]
 * @property {unknown} [params]
 */

/**
 * @typedef {object} RowSet
 * @property {string[]} columns
 * @property {string[]} types
 * @property {{is_measure: boolean, adds_up: boolean}[]} [roles]
 * @property {Cell[][]} rows
 * @property {Cell[] | null} [totals]
 * @property {boolean} truncated
 * @property {string} [sql]
 * @property {unknown} [params]
 * @property {Export} [export]
 */

/** @param {ToolResult} result */
export const textOf = ({ content }) => content?.find((block) => block.type === "text")?.text ?? "";

/**
 * A defined tool may have a parameter named `query`, and a host need not name the tool.
 * @param {ToolCall} call
 */
export function queryOf({ name, arguments: { query } }) {
  if (typeof query !== "string") return undefined;
  const startsAsSql = /^\s*(select|with|from|show|desc|exists|explain|\(|--|#|\/\*)/i;
  return (name ? /(^|[^a-z])run_query$/.test(name) : startsAsSql.test(query)) ? query : undefined;
}

/**
 * @param {RowSet} result
 * @returns {Grid}
 */
export function gridOf({ columns, types, roles, rows, totals, truncated }) {
  const column = (/** @type {string} */ name, /** @type {number} */ index) => ({
    ...columnOf(name, types[index]),
    isMeasure: roles?.[index].is_measure,
    addsUp: roles?.[index].adds_up,
  });
  return { columns: columns.map(column), rows, totals: totals ?? undefined, truncated };
}

/**
 * @param {RowSet} result
 * @param {ToolCall} call
 * @returns {Report}
 */
function readRowSet(result, call) {
  const isBuiltIn = result.sql !== undefined || queryOf(call);
  return {
    title: (!isBuiltIn && call.name) || "Query result",
    grid: gridOf(result),
    isRows: true,
    // An export's first few rows would pass for the whole.
    hasChart: !result.export || !!call.arguments.chart,
    file: result.export,
    sql: result.sql ?? queryOf(call),
    params: result.params ?? call.arguments.params,
  };
}

const textColumn = (/** @type {string} */ name) => columnOf(name, "String");
const amountColumn = (/** @type {string} */ name) => ({ ...columnOf(name, "Float64"), isMeasure: true });

/** @param {Terms} terms */
function segmentName(terms) {
  const text = (/** @type {Cell} */ cell) => cellText(cell, textColumn(""));
  const term = (/** @type {[string, Cell | Cell[]]} */ [name, it]) =>
    Array.isArray(it) ? `${name} in (${it.map(text).join(", ")})` : `${name} = ${text(it)}`;
  return Object.entries(terms).map(term).join(" and ");
}

/**
 * @param {Change} result
 * @returns {Report}
 */
function readChange(result) {
  /** @type {(name: string, figures: Figures & Partial<Driver>) => Cell[]} */
  const row = (name, { baseline, current, change, share = "", cause = "", also = {} }) =>
    [name, baseline, current, change, share, cause, segmentName(also)];
  const { drivers, rest, truncated } = result;
  const rows = [...drivers.map((it) => row(segmentName(it.where), it)), ...(rest ? [row("The rest", rest)] : []), row("All rows", result)];
  const columns = [textColumn("segment"), ...["baseline", "current", "change", "share"].map(amountColumn), ...["cause", "also"].map(textColumn)];
  return { title: "What changed", grid: { columns, rows, truncated }, isRows: false, hasChart: true };
}

/**
 * @param {{anomalies: Anomaly[], truncated: boolean}} result
 * @returns {Report}
 */
function readAnomalies({ anomalies, truncated }) {
  const rows = anomalies.map((it) => [it.kind, segmentName(it.where) || "All rows", it.from, it.to, it.expected, it.actual, it.unit ?? ""]);
  const columns = [...["kind", "segment", "from", "to"].map(textColumn), ...["expected", "actual"].map(amountColumn), textColumn("unit")];
  return { title: "Anomalies", grid: { columns, rows, truncated }, isRows: false, hasChart: true };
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
  if ([result.columns, result.types, result.rows].every(Array.isArray)) return readRowSet(/** @type {RowSet} */ (result), call);
  if (Array.isArray(result.anomalies)) return readAnomalies(/** @type {never} */ (result));
  return Array.isArray(result.drivers) ? readChange(/** @type {Change} */ (result)) : undefined;
}
