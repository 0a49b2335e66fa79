// Draws bars that lie beside their names, with their values at their ends.

import { LABEL_GAP, LABEL_LINE, LABEL_SHARE, scale, widest } from "./axes.js";
import { svg } from "../dom.js";
import { fitted, textAt, textWidth } from "./labels.js";
import { entriesByPlace } from "./model.js";
import { lookOf } from "./plot.js";

/** @import { Chart, Drawing, Panel } from "./model.js" */

const LYING_BAR = 16;
/** Panels stand side by side if each gets this much of the width, and otherwise one under another. */
const NARROWEST_PANEL = 130;

/**
 * @param {Chart} chart
 * @param {Panel} panel
 * @param {number} left
 * @param {number} width
 * @param {(place: number) => number} middleOf
 */
function lyingPanel(chart, panel, left, width, middleOf) {
  const labels = widest(panel.ends.map((end) => end.text)) + LABEL_GAP;
  const toX = scale(panel.range, left, left + Math.max(width - labels, LABEL_GAP));
  const yOf = (/** @type {{place: number, lane: number}} */ { place, lane }) => middleOf(place) + LYING_BAR * (lane - (panel.lanes - 1) / 2);
  const bars = panel.marks.flatMap((mark) => {
    if (mark.value === null) return [];
    const [from, to, y] = [toX(mark.from), toX(mark.from + mark.value), yOf(mark)];
    const shape = { x: Math.min(from, to), y: y - LYING_BAR / 2, width: Math.abs(to - from), height: LYING_BAR - 1 };
    const bar = svg("rect", { ...lookOf(chart, "bar", mark), ...shape });
    return mark.text && textWidth(mark.text) + 4 < shape.width ? [bar, textAt(mark.text, (from + to) / 2, y, "middle", "inside")] : [bar];
  });
  const ends = panel.ends.map((end) => {
    const x = toX(end.at) + LABEL_GAP / 2;
    return textAt(fitted(end.text, left + width - x), x, yOf(end), "start", "value");
  });
  return [...bars, ...ends];
}

/**
 * @param {Chart} chart
 * @param {number} width
 * @returns {Drawing}
 */
export function drawLying(chart, width) {
  const { places } = chart.x;
  const longest = widest(places.map((place) => place.label));
  const areLabelsAbove = longest > width * LABEL_SHARE;
  const [above, left] = areLabelsAbove ? [LABEL_LINE, 1] : [0, longest + LABEL_GAP + 1];
  const areBeside = (width - left) / chart.panels.length >= NARROWEST_PANEL;
  const entries = entriesByPlace(chart);
  /** @type {Drawing} */
  const drawing = { height: 0, marks: [], stops: [] };
  for (const panels of areBeside ? [chart.panels] : chart.panels.map((panel) => [panel])) {
    const band = above + Math.max(...panels.map((panel) => panel.lanes)) * LYING_BAR + 6;
    const top = drawing.height + (panels.some((panel) => panel.name) ? LABEL_LINE + 4 : 0);
    const middleOf = (/** @type {number} */ place) => top + band * place + (above + band) / 2;
    const each = (width - left + LABEL_GAP) / panels.length;
    for (const [index, panel] of panels.entries()) {
      const start = left + each * index;
      if (panel.name) drawing.marks.push(textAt(fitted(panel.name, each - LABEL_GAP), start, top - LABEL_LINE / 2 - 4, "start", "value"));
      drawing.marks.push(...lyingPanel(chart, panel, start, each - LABEL_GAP, middleOf));
    }
    for (const [index, place] of places.entries()) {
      const box = { left: 0, right: width, top: top + band * index, bottom: top + band * (index + 1) };
      drawing.marks.push(
        areLabelsAbove
          ? textAt(fitted(place.label, width - left), left, box.top + above / 2 + 1, "start")
          : textAt(place.label, left - LABEL_GAP, middleOf(index), "end"),
      );
      drawing.stops.push({ box, place, entries: entries[index], dots: [] });
    }
    drawing.height = top + band * places.length + LABEL_GAP;
  }
  return drawing;
}
