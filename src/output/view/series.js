// Which columns are x, series and measures, which charts suit them, and the points to draw.

import { cellText, position } from "./cells.js";

/** @import { Cell, Column } from "./cells.js" */
/** @import { ChartSource } from "./report.js" */
/** @typedef {"line" | "bar" | "stacked" | "scatter" | "heatmap"} ChartType */
/** @typedef {{x: number[], series: number[], measures: number[]}} Roles Each is a list of columns. */
/** @typedef {{label: string, title: string, at: number, isPartial: boolean}} Slot One value of x. */
/** @typedef {{slot: Slot, value: number, text: string}} Point Its value is NaN for a gap. */
/** @typedef {{name: string, color: string, points: Point[]}} Series */
/** @typedef {{x: Column, slots: Slot[], series: Series[], hasBuckets: boolean, notes: string[]}} Plotted */

/** As many as style.css has colours. */
const MOST_SERIES = 10;
/** More rows of bars or cells would push the table out of sight. */
const MOST_ROWS = 30;
/** Up to so many numbers on x are more likely codes than a range. */
const FEW_NUMBERS = 12;
/** A measure this many times smaller than another looks flat beside it. */
const UNLIKE_SCALE = 20;
const REST = "(other)";

/** @type {(row: Cell[], indexes: number[]) => string} */
const keyOf = (row, indexes) => JSON.stringify(indexes.map((index) => row[index]));

/** @type {(rows: Cell[][], indexes: number[]) => boolean} */
const hasRepeats = (rows, indexes) => new Set(rows.map((row) => keyOf(row, indexes))).size < rows.length;

/**
 * By position: x, then any series, then the numbers. Undefined if there is nothing to chart.
 * @param {ChartSource} source
 * @returns {Roles | undefined}
 */
export function rolesOf({ grid: { columns, rows }, keys, asked }) {
  const indexes = columns.map((_, index) => index);
  const numbers = indexes.filter((index) => columns[index].kind === "number");
  // A number tells series apart where x alone does not, as a status code or a cohort's week does.
  const tellsApart = hasRepeats(rows, [0]) && !hasRepeats(rows, [0, 1]);
  const isGrid = tellsApart || (columns.length === 3 && hasRepeats(rows, [1]));
  const isSecondAKey =
    numbers.some((index) => index > 1) &&
    (asked === "heatmap" ? isGrid : tellsApart && asked !== "scatter" && /Int\d/.test(columns[1].type));
  const first = keys ?? numbers.find((index) => index > Number(isSecondAKey));
  const measures = numbers.filter((index) => first && index >= first);
  if (!measures.length || !rows.length) return undefined;
  const leading = indexes.slice(0, first);
  // Text that only describes each x, as a name does an id, makes no series.
  if (asked !== "heatmap" && columns[0].kind === "text" && !hasRepeats(rows, [0])) return { x: leading, series: [], measures };
  return { x: [0], series: leading.slice(1), measures };
}

/**
 * @param {ChartSource} source
 * @param {Roles} roles
 * @returns {ChartType[]}
 */
export function typesFor({ grid, isComparison }, { x, series, measures }) {
  if (isComparison) return ["bar"];
  if (hasRepeats(grid.rows, [...x, ...series])) return ["scatter"];
  const hasSeveral = series.length > 0 || measures.length > 1;
  return hasSeveral ? ["line", "bar", "stacked", "scatter", "heatmap"] : ["line", "bar", "scatter"];
}

/**
 * Undefined where a chart was not asked for and the rows look like records rather than figures.
 * @param {ChartSource} source
 * @param {Roles} roles
 * @returns {ChartType | undefined}
 */
export function firstType(source, roles) {
  const { grid: { columns, rows }, asked } = source;
  const [types, x] = [typesFor(source, roles), columns[0]];
  const named = types.find((type) => type === String(asked).toLowerCase());
  if (named) return named;
  const unused = columns.length - roles.x.length - roles.series.length - roles.measures.length;
  const isId = /(^|_)id$/i.test(x.name);
  if (!asked && (rows.length < 2 || unused > 0 || isId || x.kind === "nested")) return undefined;
  if (!types.includes("bar")) return asked || x.kind === "number" ? "scatter" : undefined;
  if (asked === "stacked") return "bar";
  if (x.kind === "time") return "line";
  if (x.kind !== "number") return "bar";
  if (roles.series.length) return "line";
  if (rows.length <= FEW_NUMBERS) return "bar";
  const xs = rows.map((row) => position(row[0], x));
  return xs.every((at, index) => index === 0 || at > xs[index - 1]) ? "line" : "scatter";
}

/**
 * The measures to begin with: all of them if they can share an axis.
 * @param {ChartSource} source
 * @param {Roles} roles
 */
export function firstMeasures({ grid: { columns, rows }, asked, isComparison }, { series, measures }) {
  if (series.length) return measures.slice(0, 1);
  const size = (/** @type {number} */ index) =>
    Math.max(...rows.map((row) => Math.abs(position(row[index], columns[index])) || 0));
  const sizes = measures.map(size);
  const areAlike = Math.max(...sizes) <= UNLIKE_SCALE * Math.min(...sizes);
  const goTogether = areAlike || isComparison || asked === "stacked" || asked === "heatmap";
  return goTogether ? measures : measures.slice(0, 1);
}

/**
 * @param {Series[]} all
 * @param {number} count
 */
function largest(all, count) {
  const size = (/** @type {Series} */ { points }) => points.reduce((sum, it) => sum + (Math.abs(it.value) || 0), 0);
  const kept = new Set(all.toSorted((a, b) => size(b) - size(a)).slice(0, count));
  return all.filter((series) => kept.has(series));
}

/**
 * @param {ChartSource} source
 * @param {Roles} roles With only the measures that are chosen.
 * @param {ChartType} type
 * @returns {Plotted}
 */
export function plotted({ grid: { columns, rows }, partial = [], hasBuckets = false, isComparison }, roles, type) {
  const x = columns[0];
  const isContinuous = x.kind === "time" || x.kind === "number";
  const isBars = type === "bar" || type === "stacked";
  /** @type {(row: Cell[], indexes: number[]) => string} */
  const label = (row, indexes) => indexes.map((index) => cellText(row[index], columns[index]) || "(empty)").join(" · ");
  const placed = rows.filter((row) => !isContinuous || Number.isFinite(position(row[0], x)));
  const notes = placed.length < rows.length ? [`Rows whose ${x.name} is NULL or not finite are not drawn.`] : [];

  /** @type {Map<string, Slot>} */
  const slotsByKey = new Map();
  /** @type {Map<string, Series>} */
  const seriesByKey = new Map();
  const mostSlots = isBars && !isContinuous ? MOST_ROWS : Infinity;
  const groups = roles.series;
  for (const row of placed) {
    const key = keyOf(row, roles.x);
    if (!slotsByKey.has(key) && slotsByKey.size >= mostSlots) continue;
    const at = isContinuous ? position(row[0], x) : slotsByKey.size;
    const text = label(row, roles.x);
    // A bare number does not say what it is.
    const title = x.kind === "number" ? `${x.name} ${text}` : text;
    const slot = slotsByKey.get(key) ?? { label: text, title, at, isPartial: partial.includes(row[0]) };
    slotsByKey.set(key, slot);
    const isEmptyBucket =
      hasBuckets && groups.length > 0 && groups.every((it) => row[it] === null) &&
      row.slice(1 + groups.length).every((cell) => !Number(cell));
    for (const measure of isEmptyBucket ? [] : roles.measures) {
      const name = groups.length ? label(row, groups) : columns[measure].name;
      const seriesKey = measure + keyOf(row, groups);
      const series = seriesByKey.get(seriesKey) ?? { name, color: "", points: [] };
      seriesByKey.set(seriesKey, series);
      const [cell, column] = [row[measure], columns[measure]];
      series.points.push({ slot, value: position(cell, column), text: cellText(cell, column) });
    }
  }
  const slotCount = new Set(placed.map((row) => keyOf(row, roles.x))).size;
  if (slotCount > mostSlots) notes.push(`The chart has the first ${mostSlots} of ${slotCount} values of ${x.name}.`);

  const series = largest([...seriesByKey.values()], type === "heatmap" ? MOST_ROWS : MOST_SERIES);
  if (series.length < seriesByKey.size) {
    notes.push(`The chart has the ${series.length} largest of ${seriesByKey.size} series.`);
  }
  if (columns[groups[0]]?.kind === "number") series.sort((a, b) => parseFloat(a.name) - parseFloat(b.name));
  const isMuted = (/** @type {Series} */ { name }) => name.startsWith(REST) || (!!isComparison && name === "baseline");
  if (!isComparison) series.sort((a, b) => Number(isMuted(a)) - Number(isMuted(b)));
  let colors = 0;
  for (const one of series) {
    one.color = `var(--series-${isMuted(one) ? "rest" : colors++ % MOST_SERIES})`;
    one.points.sort((a, b) => a.slot.at - b.slot.at);
  }
  return { x, slots: [...slotsByKey.values()].sort((a, b) => a.at - b.at), series, hasBuckets, notes };
}
