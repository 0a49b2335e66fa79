// The chart as the server makes it. src/output/chart/model.rs says what each field means.

/** @typedef {{label: string, at: number, is_partial?: boolean}} Place */
/** @typedef {{at: number, label: string, context: string}} Tick */
/** @typedef {{name: string, places: Place[], range: [number, number], pitch: number, ticks: Tick[][]}} Axis */
/** @typedef {{name: string, colour: number | null}} Series */
/** @typedef {{place: number, lane: number, at: number, text: string}} End */
/** @typedef {{name: string, marks: Mark[], ends: End[], lanes: number, range: [number, number], ticks: Tick[]}} Panel */

/**
 * @typedef {object} Mark
 * @property {number} place
 * @property {number} series
 * @property {number | null} value
 * @property {string} exact
 * @property {string} text
 * @property {number} lane
 * @property {number} from
 * @property {number} shade
 */

/**
 * @typedef {object} Chart
 * @property {"number" | "line" | "bar" | "stacked" | "funnel" | "scatter" | "heatmap"} form
 * @property {boolean} lies
 * @property {string} title
 * @property {string} subtitle
 * @property {string[]} remarks
 * @property {Axis} x
 * @property {string} series_name
 * @property {Series[]} series
 * @property {boolean} has_legend
 * @property {Panel[]} panels
 * @property {{from: number, to: number, label: string}[]} bands
 * @property {number[]} measures
 */

/** @typedef {{kind?: string, x?: number, series?: number[], measures?: number[], hidden?: number[]}} Choice */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */
/** @typedef {{name: string, text: string, color: string}} Entry */
/** @typedef {{x: number, y: number, color: string}} Dot */
/** @typedef {{box: Box, place: Place, entries: Entry[], dots: Dot[]}} Stop Where the cursor can rest. */
/** @typedef {{height: number, marks: SVGElement[], stops: Stop[]}} Drawing */

/** @param {Series} series */
export const colorOf = ({ colour }) => `var(--series-${colour ?? "rest"})`;

/**
 * @param {Chart} chart
 * @param {Panel} panel
 * @param {Mark} mark
 * @returns {Entry}
 */
export function entryOf({ series, series_name, panels }, panel, mark) {
  const own = series[mark.series];
  const name = series_name && panels.length > 1 ? `${own.name}, ${panel.name}` : own.name;
  return { name, text: mark.exact, color: colorOf(own) };
}

/**
 * For each place, the entries of all panels, and a stack's total.
 * @param {Chart} chart
 */
export function entriesByPlace(chart) {
  /** @type {Entry[][]} */
  const entries = chart.x.places.map(() => []);
  for (const panel of chart.panels) {
    for (const mark of panel.marks) entries[mark.place].push(entryOf(chart, panel, mark));
    for (const { place, text } of chart.form === "stacked" ? panel.ends : []) {
      entries[place].push({ name: "In all", text, color: "transparent" });
    }
  }
  return entries;
}
