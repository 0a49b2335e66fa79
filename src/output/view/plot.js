// Draws lines, bars and points.

import { LABEL_GAP, LABEL_ROW, TICK_SPACING, bandAxis, continuousAxis, gridLine, labelsBelow, scale } from "./axes.js";
import { svg } from "./dom.js";
import { fitted, textAt, textWidth } from "./labels.js";
import { numberTicks } from "./ticks.js";

/** @import { Box } from "./axes.js" */
/** @import { ChartType, Plotted, Point, Series, Slot } from "./series.js" */
/** @typedef {{name: string, text: string, color: string}} Entry */
/** @typedef {{x: number, y: number, color: string}} Dot */
/** @typedef {{box: Box, slot: Slot, entries: Entry[], dots: Dot[]}} Stop Where the cursor can rest. */
/** @typedef {{height: number, marks: SVGElement[], stops: Stop[], key?: Node[]}} Drawing */
/** @typedef {Point & {series: Series, lane: number, from: number, to: number}} Span */

const PLOT_HEIGHT = 240;
const VALUE_TICKS = 6;
const THICKEST_BAR = 48;
/** The part of a slot's band that its bars fill. */
const BAR_FILL = 0.76;
/** Of bars that lie flat: the room for a slot with one, and for each of several. */
const FLAT_BAND = 24;
const FLAT_LANE = 13;
const LABEL_LINE = 17;
/** Labels that need more of the width go above their bars. */
export const LABEL_SHARE = 0.3;

/**
 * Each value, and where it starts and ends. Negatives stack downwards.
 * @param {Series[]} all
 * @param {boolean} isStacked
 * @returns {Span[]}
 */
function spansOf(all, isStacked) {
  /** @type {Map<Slot, number>[]} */
  const [above, below] = [new Map(), new Map()];
  return all.flatMap((series, lane) =>
    series.points.map((point) => {
      const ends = point.value < 0 ? below : above;
      const from = ends.get(point.slot) ?? 0;
      if (isStacked) ends.set(point.slot, from + (point.value || 0));
      return { ...point, series, lane: isStacked ? 0 : lane, from, to: from + point.value };
    }),
  );
}

const isDrawn = (/** @type {Span} */ span) => Number.isFinite(span.to);
const entryOf = (/** @type {Span} */ { series: { name, color }, text }) => ({ name, color, text });

/**
 * @param {Span[]} spans
 * @param {ChartType} type
 * @param {number} count
 */
function valueTicks(spans, type, count) {
  const values = spans.filter(isDrawn).map((span) => span.to);
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
  // A bar's length is its value. Lines and points leave zero out only when it is far away.
  const isFarFromZero = high > low && high - low < Math.max(-low, high) / 2;
  const [from, to] = isFarFromZero && (type === "line" || type === "scatter") ? [low, high] : [Math.min(low, 0), Math.max(high, 0)];
  const ticks = numberTicks(from, to, count, values.every(Number.isInteger));
  return { ticks, low: ticks[0].at, high: ticks[ticks.length - 1].at };
}

/**
 * @param {string} name
 * @param {Span} span
 */
function styleOf(name, { slot, series }) {
  return { class: slot.isPartial ? `${name} partial` : name, style: `color: ${series.color}` };
}

/**
 * Where a bar lies across its slot, and how thick it is.
 * @param {Span} span
 * @param {number} lanes
 * @param {number} middle
 * @param {number} band
 */
function acrossSlot({ lane }, lanes, middle, band) {
  const thickness = Math.min((band * BAR_FILL) / lanes, THICKEST_BAR);
  const gap = lanes > 1 && thickness > 4 ? 1 : 0;
  return [middle + thickness * (lane - lanes / 2), Math.max(thickness - gap, 1)];
}

/**
 * One series' line, broken at NULLs and at buckets that it lacks.
 * @param {Span[]} spans
 * @param {Plotted} plotted
 * @param {(span: Span) => Dot} dotOf
 */
function lineMarks(spans, { slots, hasBuckets }, dotOf) {
  /** @type {(a?: Span, b?: Span) => boolean} */
  const areJoined = (a, b) =>
    !!a && !!b && isDrawn(a) && isDrawn(b) && (!hasBuckets || slots[slots.indexOf(a.slot) + 1] === b.slot);
  const paths = { line: "", "line partial": "" };
  const lone = [];
  let last = "";
  for (const [index, span] of spans.entries()) {
    const [before, { x, y }] = [spans[index - 1], dotOf(span)];
    if (areJoined(before, span)) {
      const name = before.slot.isPartial || span.slot.isPartial ? "line partial" : "line";
      paths[name] += `${name === last ? "" : `M${dotOf(before).x} ${dotOf(before).y}`}L${x} ${y}`;
      last = name;
      continue;
    }
    last = "";
    if (isDrawn(span) && !areJoined(span, spans[index + 1])) {
      lone.push(svg("circle", { ...styleOf("dot", span), cx: x, cy: y, r: 3 }));
    }
  }
  const drawn = Object.entries(paths).filter(([, d]) => d);
  return [...drawn.map(([name, d]) => svg("path", { ...styleOf(name, spans[0]), class: name, d })), ...lone];
}

/**
 * With x along the bottom.
 * @param {Plotted} plotted
 * @param {ChartType} type
 * @param {number} width
 * @returns {Drawing}
 */
export function drawUpright(plotted, type, width) {
  const { x, slots, series } = plotted;
  const isBars = type === "bar" || type === "stacked";
  const spans = spansOf(series, type === "stacked");
  const { ticks, low, high } = valueTicks(spans, type, VALUE_TICKS);
  const left = Math.max(...ticks.map((tick) => textWidth(tick.label))) + LABEL_GAP + 1;
  const box = { left, right: width - LABEL_GAP, top: LABEL_GAP, bottom: PLOT_HEIGHT - LABEL_ROW };
  const toY = scale(low, high, box.bottom, box.top);
  const isContinuous = x.kind === "time" || (x.kind === "number" && !isBars);
  const { place, band, marks } = isContinuous ? continuousAxis(plotted, box, isBars) : bandAxis(plotted, box);
  for (const tick of ticks) {
    const y = Math.round(toY(tick.at)) + 0.5;
    marks.push(gridLine(tick, { ...box, top: y, bottom: y }), textAt(tick.label, left - LABEL_GAP, y, "end"));
  }
  const dotOf = (/** @type {Span} */ span) => ({ x: place(span.slot), y: toY(span.to), color: span.series.color });
  const drawn = spans.filter(isDrawn);

  if (type === "scatter") {
    const stops = drawn.sort((a, b) => a.slot.at - b.slot.at).map((span) => {
      const dot = dotOf(span);
      marks.push(svg("circle", { ...styleOf("dot point", span), cx: dot.x, cy: dot.y, r: 3.5 }));
      const box = { left: dot.x, right: dot.x, top: dot.y, bottom: dot.y };
      return { box, slot: span.slot, entries: [entryOf(span)], dots: [dot] };
    });
    return { height: PLOT_HEIGHT, marks, stops };
  }
  for (const one of isBars ? [] : series) {
    marks.push(...lineMarks(spans.filter((span) => span.series === one), plotted, dotOf));
  }
  for (const span of isBars ? drawn : []) {
    const [start, thickness] = acrossSlot(span, type === "bar" ? series.length : 1, place(span.slot), band);
    const [y, height] = [toY(Math.max(span.from, span.to)), Math.abs(toY(span.from) - toY(span.to))];
    marks.push(svg("rect", { ...styleOf("bar", span), x: start, y, width: thickness, height }));
  }
  const half = isBars ? band / 2 : 0.25;
  const stops = slots.map((slot) => {
    const own = spans.filter((span) => span.slot === slot);
    const dots = isBars ? [] : own.filter(isDrawn).map(dotOf);
    return { box: { ...box, left: place(slot) - half, right: place(slot) + half }, slot, entries: own.map(entryOf), dots };
  });
  return { height: PLOT_HEIGHT, marks, stops };
}

/**
 * Bars that lie flat, which leaves room for long labels.
 * @param {Plotted} plotted
 * @param {ChartType} type
 * @param {number} width
 * @returns {Drawing}
 */
export function drawFlatBars({ slots, series }, type, width) {
  const spans = spansOf(series, type === "stacked");
  const lanes = type === "bar" ? series.length : 1;
  const longest = Math.max(...slots.map((slot) => textWidth(slot.label)));
  const areLabelsAbove = longest > width * LABEL_SHARE;
  const [above, left] = areLabelsAbove ? [LABEL_LINE, 1] : [0, longest + LABEL_GAP + 1];
  const band = Math.max(FLAT_BAND, lanes * FLAT_LANE);
  const box = { left, right: width - LABEL_GAP, top: 0, bottom: slots.length * (above + band) };
  const { ticks, low, high } = valueTicks(spans, type, Math.max((box.right - left) / TICK_SPACING, 2));
  const toX = scale(low, high, left, box.right);
  const marks = labelsBelow(ticks.map(({ at, label }) => ({ at: toX(at), label })), box);
  const stops = slots.map((slot, index) => {
    const top = index * (above + band);
    const [bottom, middle] = [top + above + band, top + above + band / 2];
    for (const tick of ticks) {
      const x = Math.round(toX(tick.at)) + 0.5;
      marks.push(gridLine(tick, { left: x, right: x, top: top + above, bottom }));
    }
    marks.push(
      areLabelsAbove
        ? textAt(fitted(slot.label, width - left), left, top + above / 2 + 1, "start")
        : textAt(slot.label, left - LABEL_GAP, middle, "end"),
    );
    const own = spans.filter((span) => span.slot === slot);
    for (const span of own.filter(isDrawn)) {
      const [y, height] = acrossSlot(span, lanes, middle, band);
      const [x, length] = [toX(Math.min(span.from, span.to)), Math.abs(toX(span.from) - toX(span.to))];
      marks.push(svg("rect", { ...styleOf("bar", span), x, y, width: length, height }));
    }
    return { box: { left: 0, right: width, top, bottom }, slot, entries: own.map(entryOf), dots: [] };
  });
  return { height: box.bottom + LABEL_ROW, marks, stops };
}
