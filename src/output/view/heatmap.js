// Draws a heat map, with a row for each series.

import { LABEL_GAP, LABEL_ROW, bandAxis, continuousAxis, scale } from "./axes.js";
import { html, svg } from "./dom.js";
import { fitted, textAt, textWidth } from "./labels.js";
import { LABEL_SHARE } from "./plot.js";

/** @import { Drawing } from "./plot.js" */
/** @import { Plotted } from "./series.js" */

const HEAT_HEIGHT = 216;
const LOWEST_ROW = 16;
const HIGHEST_ROW = 40;
/** In percent: the least value still differs from a cell with none. */
const FAINTEST = 10;

/**
 * @param {Plotted} plotted
 * @param {number} width
 * @returns {Drawing}
 */
export function drawHeatmap(plotted, width) {
  const { series } = plotted;
  const rowHeight = Math.min(Math.max(HEAT_HEIGHT / series.length, LOWEST_ROW), HIGHEST_ROW);
  const room = Math.min(Math.max(0, ...series.map((one) => textWidth(one.name))), width * LABEL_SHARE);
  const box = { left: room + LABEL_GAP + 1, right: width - LABEL_GAP, top: 0, bottom: rowHeight * series.length };
  const { place, band, marks } = plotted.x.kind === "time" ? continuousAxis(plotted, box, true) : bandAxis(plotted, box);
  const valued = series.flatMap((one) => one.points).filter((point) => Number.isFinite(point.value));
  valued.sort((a, b) => a.value - b.value);
  const [least, most] = [valued.at(0), valued.at(-1)];
  const [low, high] = [least?.value ?? 0, most?.value ?? 0];
  // With negatives, the hue gives the sign and the strength gives the size.
  const strength = scale(Math.max(low, 0), Math.max(-low, high), FAINTEST, 100);
  const colorOf = (/** @type {number} */ value) =>
    `color-mix(in oklab, var(--series-${value < 0 ? 1 : 0}) ${strength(Math.abs(value)).toFixed(1)}%, var(--paper))`;

  const gap = band > 4 ? 1 : 0;
  const stops = series.flatMap(({ name, points }, row) => {
    const top = row * rowHeight;
    marks.push(textAt(fitted(name, room), box.left - LABEL_GAP, top + rowHeight / 2, "end"));
    return points.map(({ slot, value, text }) => {
      const left = place(slot) - band / 2;
      const color = Number.isFinite(value) ? colorOf(value) : "transparent";
      const shape = { x: left, y: top, width: Math.max(band - gap, 1), height: rowHeight - 1, rx: 2 * gap };
      marks.push(svg("rect", { class: slot.isPartial ? "cell partial" : "cell", style: `color: ${color}`, ...shape }));
      const cell = { left, right: left + band, top, bottom: top + rowHeight };
      return { box: cell, slot, entries: [{ name, text, color }], dots: [] };
    });
  });
  const ramp = (low < 0 && high > 0 ? [low, 0, high] : [low, high]).map(colorOf).join(", ");
  const key = least && most && [
    html("span", { class: "soft" }, least.text),
    html("span", { class: "ramp", style: `background: linear-gradient(to right, ${ramp})` }),
    html("span", { class: "soft" }, most.text),
  ];
  return { height: box.bottom + LABEL_ROW, marks, stops, key };
}
