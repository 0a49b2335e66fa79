// Draws lines, points and upright bars, in panels that share an x axis.

import { LABEL_GAP, LABEL_LINE, labelsBelow, scale, widest } from "./axes.js";
import { svg } from "../dom.js";
import { fitted, textAt, textWidth } from "./labels.js";
import { colorOf, entriesByPlace, entryOf } from "./model.js";

/** @import { Box, Chart, Dot, Drawing, Mark, Panel, Stop } from "./model.js" */
/** @typedef {{chart: Chart, panel: Panel, box: Box, toX: (at: number) => number, toY: (value: number) => number}} Frame */

/** By the number of panels. */
const PANEL_HEIGHTS = [220, 140, 110];
const THICKEST_BAR = 64;
/** The part of a place's room that its bars fill. */
const BAR_FILL = 0.78;

/** @type {(frame: Frame, mark: Mark) => Dot} */
const dotOf = ({ chart, toX, toY }, { place, series, value }) => ({
  x: toX(chart.x.places[place].at),
  y: toY(value ?? 0),
  color: colorOf(chart.series[series]),
});

/**
 * @param {Chart} chart
 * @param {string} name
 * @param {Mark} mark
 */
export function lookOf({ x, series }, name, mark) {
  return { class: x.places[mark.place].is_partial ? `${name} partial` : name, style: `color: ${colorOf(series[mark.series])}` };
}

/**
 * One series' line, which is broken wherever a value is missing.
 * @param {Frame} frame
 * @param {Mark[]} own
 */
function lineMarks(frame, own) {
  const { places } = frame.chart.x;
  const paths = { line: "", "line partial": "" };
  const lone = [];
  let last = "";
  for (const [index, mark] of own.entries()) {
    const [before, { x, y }] = [own[index - 1], dotOf(frame, mark)];
    if (mark.value !== null && before && before.value !== null) {
      const name = places[before.place].is_partial || places[mark.place].is_partial ? "line partial" : "line";
      paths[name] += `${name === last ? "" : `M${dotOf(frame, before).x} ${dotOf(frame, before).y}`}L${x} ${y}`;
      last = name;
      continue;
    }
    last = "";
    if (mark.value !== null && (own[index + 1]?.value ?? null) === null) {
      lone.push(svg("circle", { ...lookOf(frame.chart, "dot", mark), cx: x, cy: y, r: 3 }));
    }
  }
  const drawn = Object.entries(paths).filter(([, d]) => d);
  return [...drawn.map(([name, d]) => svg("path", { ...lookOf(frame.chart, name, own[0]), class: name, d })), ...lone];
}

/** @param {Frame} frame */
function barMarks({ chart, panel, toX, toY }) {
  const room = toX(chart.x.range[0] + chart.x.pitch) - toX(chart.x.range[0]);
  const width = Math.max(Math.min(room * BAR_FILL, THICKEST_BAR * panel.lanes) / panel.lanes, 1);
  const leftOf = (/** @type {{place: number, lane: number}} */ { place, lane }) =>
    toX(chart.x.places[place].at) + width * (lane - panel.lanes / 2);
  const marks = panel.marks.flatMap((mark) => {
    if (mark.value === null) return [];
    const [x, from, to] = [leftOf(mark), toY(mark.from), toY(mark.from + mark.value)];
    const height = Math.abs(from - to);
    const bar = svg("rect", { ...lookOf(chart, "bar", mark), x, y: Math.min(from, to), width, height });
    const hasRoom = mark.text && height > LABEL_LINE && textWidth(mark.text) + 2 < width;
    return hasRoom ? [bar, textAt(mark.text, x + width / 2, (from + to) / 2, "middle", "inside")] : [bar];
  });
  const ends = widest(panel.ends.map((end) => end.text)) + 2 <= (panel.lanes > 1 ? width : room) ? panel.ends : [];
  return [...marks, ...ends.map((end) => textAt(end.text, leftOf(end) + width / 2, toY(end.at) - LABEL_GAP, "middle", "value"))];
}

/**
 * A point has its name beside it, unless that would cover another point or name.
 * @param {Frame} frame
 */
function pointMarks(frame) {
  const drawn = frame.panel.marks.filter((mark) => mark.value !== null).map((mark) => ({ mark, ...dotOf(frame, mark) }));
  const taken = drawn.map(({ x, y }) => ({ left: x - 3, right: x + 3, y }));
  return drawn.flatMap(({ mark, x, y }) => {
    const dot = svg("circle", { ...lookOf(frame.chart, "dot point", mark), cx: x, cy: y, r: drawn.length > 500 ? 2 : 3.5 });
    if (!mark.text) return [dot];
    const [left, right] = [x + 5, x + 5 + textWidth(mark.text)];
    const touches = taken.some((it) => it.left < right && left < it.right && Math.abs(it.y - y) < LABEL_LINE - 2);
    if (touches || right > frame.box.right) return [dot];
    taken.push({ left, right, y });
    return [dot, textAt(mark.text, left, y, "start")];
  });
}

/**
 * The marked stretches of x, and the grid with its labels.
 * @param {Frame} frame
 */
function background({ chart, panel, box, toX, toY }) {
  /** @type {[number, number][]} */
  const written = [];
  const bands = chart.bands.flatMap(({ from, to, label }) => {
    const shape = { x: toX(from), y: box.top, width: Math.max(toX(to) - toX(from), 3), height: box.bottom - box.top };
    const left = Math.min(toX(from) + 2, box.right - textWidth(label));
    const line = written.filter(([start, end]) => start < left + textWidth(label) + 4 && left < end + 4).length;
    written.push([left, left + textWidth(label)]);
    return [svg("rect", { class: "band", ...shape }), textAt(label, left, box.top + LABEL_GAP + LABEL_LINE * line, "start", "finding")];
  });
  const grid = panel.ticks.flatMap(({ at, label }) => {
    const y = Math.round(toY(at)) + 0.5;
    const line = svg("line", { class: at === 0 ? "zero" : "grid", x1: box.left, x2: box.right, y1: y, y2: y });
    return [line, textAt(label, box.left - LABEL_GAP, y, "end")];
  });
  return [...grid, ...bands];
}

/** @param {Frame} frame */
function foreground(frame) {
  const { chart, panel } = frame;
  if (chart.form === "scatter") return pointMarks(frame);
  if (chart.form !== "line") return barMarks(frame);
  return chart.series.flatMap((_, index) => lineMarks(frame, panel.marks.filter((mark) => mark.series === index)));
}

/**
 * @param {Chart} chart
 * @param {Frame[]} frames
 * @returns {Stop[]}
 */
function stopsOf(chart, frames) {
  const drawn = frames.flatMap((frame) => frame.panel.marks.filter((it) => it.value !== null).map((mark) => ({ frame, mark })));
  if (chart.form === "scatter") {
    return drawn.map(({ frame, mark }) => {
      const dot = dotOf(frame, mark);
      const box = { left: dot.x, right: dot.x, top: dot.y, bottom: dot.y };
      return { box, place: chart.x.places[mark.place], entries: [entryOf(chart, frame.panel, mark)], dots: [dot] };
    });
  }
  const [{ toX, box: { top } }, { box: { bottom } }] = [frames[0], frames[frames.length - 1]];
  const half = chart.form === "line" ? 0 : chart.x.pitch / 2;
  const stops = entriesByPlace(chart).map((entries, index) => {
    const place = chart.x.places[index];
    const box = { left: toX(place.at - half) - 0.25, right: toX(place.at + half) + 0.25, top, bottom };
    return { box, place, entries, dots: /** @type {Dot[]} */ ([]) };
  });
  for (const { frame, mark } of chart.form === "line" ? drawn : []) stops[mark.place].dots.push(dotOf(frame, mark));
  return stops;
}

/**
 * @param {Chart} chart
 * @param {number} width
 * @returns {Drawing}
 */
export function drawUpright(chart, width) {
  const left = widest(chart.panels.flatMap((panel) => panel.ticks.map((tick) => tick.label))) + LABEL_GAP + 1;
  const [height, heading] = [PANEL_HEIGHTS[chart.panels.length - 1], LABEL_LINE + LABEL_GAP];
  const frames = chart.panels.map((panel, index) => {
    const top = index * (height + heading + LABEL_GAP) + heading;
    const box = { left, right: width - LABEL_GAP, top, bottom: top + height };
    return { chart, panel, box, toX: scale(chart.x.range, left, box.right), toY: scale(panel.range, box.bottom, top) };
  });
  const marks = frames.flatMap((frame) => {
    const name = textAt(fitted(frame.panel.name, width - left), left, frame.box.top - LABEL_LINE, "start", "value");
    return [name, ...background(frame), ...foreground(frame)];
  });
  const { box } = frames[frames.length - 1];
  const below = labelsBelow(chart.x, box, width, false);
  return { height: box.bottom + below.height, marks: [...marks, ...below.marks], stops: stopsOf(chart, frames) };
}
