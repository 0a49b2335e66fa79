// Scales, with their grid lines and labels.

import { svg } from "./dom.js";
import { fitted, textAt, textWidth } from "./labels.js";
import { DAY, numberTicks, timeTicks } from "./ticks.js";

/** @import { Plotted, Slot } from "./series.js" */
/** @import { Tick } from "./ticks.js" */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */
/** @typedef {{place: (slot: Slot) => number, band: number, marks: SVGElement[]}} SlotAxis */

export const LABEL_GAP = 8;
/** The room for a row of labels under a plot. */
export const LABEL_ROW = 24;
export const TICK_SPACING = 72;
/** The least room in which a cut label still says something. */
const NARROWEST_LABEL = 56;

/**
 * Halved first, so that the widest range of floats does not overflow.
 * @type {(low: number, high: number, from: number, to: number) => (value: number) => number}
 */
export const scale = (low, high, from, to) => (value) =>
  from + (to - from) * (high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5);

/**
 * Labels under a box. One that would touch the one before is left out.
 * @param {Tick[]} ticks Each `at` is in pixels.
 * @param {Box} box
 */
export function labelsBelow(ticks, box) {
  let free = 0;
  return ticks.flatMap(({ at, label }) => {
    const half = textWidth(label) / 2;
    const middle = Math.max(half, Math.min(at, box.right + LABEL_GAP - half));
    if (middle - half < free) return [];
    free = middle + half + LABEL_GAP;
    return [textAt(label, middle, box.bottom + LABEL_ROW / 2 + 2, "middle")];
  });
}

/**
 * Gives each slot an equal band, in order.
 * @param {Plotted} plotted
 * @param {Box} box
 * @returns {SlotAxis}
 */
export function bandAxis({ slots }, box) {
  const band = (box.right - box.left) / slots.length;
  const indexes = new Map(slots.map((slot, index) => [slot, index]));
  const place = (/** @type {Slot} */ slot) => box.left + band * ((indexes.get(slot) ?? 0) + 0.5);
  const longest = Math.max(...slots.map((slot) => textWidth(slot.label)));
  const every = Math.ceil((Math.min(longest, NARROWEST_LABEL) + LABEL_GAP + 1) / band);
  const labelled = slots.filter((_, index) => index % every === 0);
  const ticks = labelled.map((slot) => ({ at: place(slot), label: fitted(slot.label, every * band - LABEL_GAP - 1) }));
  return { place, band, marks: labelsBelow(ticks, box) };
}

/**
 * Places times and numbers in proportion.
 * @param {Plotted} plotted
 * @param {Box} box
 * @param {boolean} hasBands Whether the first and last slot need room on both sides.
 * @returns {SlotAxis}
 */
export function continuousAxis({ x, slots }, box, hasBands) {
  const ats = slots.map((slot) => slot.at);
  const [low, high, width] = [ats[0], ats[ats.length - 1], box.right - box.left];
  const nearest = Math.min(...ats.slice(1).map((at, index) => at - ats[index]).filter((gap) => gap > 0));
  const band = high > low ? width / ((high - low) / nearest + 1) : width;
  const margin = hasBands ? band / 2 : LABEL_GAP;
  const toPixel = scale(low, high, box.left + margin, box.right - margin);
  const count = Math.max(width / TICK_SPACING, 2);
  const round =
    x.kind === "time"
      ? timeTicks(low, high, count, ats.every((at) => at % DAY === 0) ? Math.min(nearest, 28 * DAY) : 1)
      : numberTicks(low, high, count, ats.every(Number.isInteger));
  const inside = round.filter(({ at }) => at >= low && at <= high);
  const ticks = inside.length > 1 ? inside : [slots[0], slots[slots.length - 1]];
  const marks = labelsBelow(ticks.map(({ at, label }) => ({ at: toPixel(at), label })), box);
  return { place: (slot) => toPixel(slot.at), band, marks };
}

/**
 * @param {Tick} tick
 * @param {Box} line
 */
export function gridLine({ at }, { left, right, top, bottom }) {
  return svg("line", { class: at === 0 ? "zero" : "grid", x1: left, x2: right, y1: top, y2: bottom });
}
