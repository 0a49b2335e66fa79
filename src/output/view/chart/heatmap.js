// Draws a heat map, with a row for each series.

import { LABEL_GAP, LABEL_LINE, LABEL_SHARE, labelsBelow, widest } from "./axes.js";
import { html, svg } from "../dom.js";
import { fitted, textAt } from "./labels.js";

/** @import { Chart, Drawing, Panel, Stop } from "./model.js" */

const HEAT_HEIGHT = 260;
const LOWEST_ROW = 16;
const HIGHEST_ROW = 32;
/** In percent: the least value still differs from a cell with none. */
const FAINTEST = 10;
/** From this shade on, text has the colour of the page. */
const STRONG = 0.6;

/** The hue gives the sign, and the strength gives the size. */
const heatColor = (/** @type {number} */ shade) =>
  `color-mix(in oklab, var(--series-${shade < 0 ? 1 : 0}) ${(FAINTEST + (100 - FAINTEST) * Math.abs(shade)).toFixed(1)}%, var(--paper))`;

/** @param {Panel} panel */
export function heatKey({ name, ticks: [low, high] }) {
  const ramp = (low.at < 0 && high.at > 0 ? [low.at, 0, high.at] : [low.at, high.at]).map(heatColor).join(", ");
  return [
    html("span", { class: "soft" }, name && `${name}: `, low.label),
    html("span", { class: "ramp", style: `background: linear-gradient(to right, ${ramp})` }),
    html("span", { class: "soft" }, high.label),
  ];
}

/**
 * @param {Chart} chart
 * @param {number} width
 * @returns {Drawing}
 */
export function drawHeatmap({ x, series, series_name, panels: [panel] }, width) {
  const rowHeight = Math.min(Math.max(HEAT_HEIGHT / series.length, LOWEST_ROW), HIGHEST_ROW);
  const room = Math.min(widest(series.map((one) => one.name)), width * LABEL_SHARE);
  const box = { left: room + LABEL_GAP + 1, right: width, top: LABEL_LINE, bottom: LABEL_LINE + rowHeight * series.length };
  const band = (box.right - box.left) / x.places.length;
  const below = labelsBelow(x, box, width, true);
  const names = series.map(({ name }, row) => textAt(fitted(name, room), box.left - LABEL_GAP, box.top + rowHeight * (row + 0.5), "end"));
  const marks = [textAt(fitted(series_name, width), 0, LABEL_LINE / 2 - 1, "start"), ...names, ...below.marks];
  const hasValues = widest(panel.marks.map((mark) => mark.text)) + 2 <= band;
  const gap = band > 4 ? 1 : 0;
  /** @type {Stop[]} */
  const stops = [];
  for (const mark of panel.marks.toSorted((a, b) => a.series - b.series)) {
    const [left, top] = [box.left + band * mark.place, box.top + rowHeight * mark.series];
    const color = mark.value === null ? "transparent" : heatColor(mark.shade);
    const shape = { x: left, y: top, width: Math.max(band - gap, 1), height: rowHeight - 1, rx: 2 * gap };
    marks.push(svg("rect", { class: "cell", style: `color: ${color}`, ...shape }));
    if (hasValues && mark.text) {
      marks.push(textAt(mark.text, left + band / 2, top + rowHeight / 2, "middle", Math.abs(mark.shade) >= STRONG ? "inside" : "value"));
    }
    const entries = [{ name: series[mark.series].name, text: mark.exact, color }];
    stops.push({ box: { left, right: left + band, top, bottom: top + rowHeight }, place: x.places[mark.place], entries, dots: [] });
  }
  return { height: box.bottom + below.height, marks, stops };
}
