// Scales, and the labels along x.

import { fitted, textAt, textWidth } from "./labels.js";

/** @import { Axis, Box, Tick } from "./model.js" */

export const LABEL_GAP = 8;
/** The height of a line of labels. */
export const LABEL_LINE = 16;
/** Labels that need more of the width are cut, or go above their bars. */
export const LABEL_SHARE = 0.34;
/** The longest that a label is when it is turned upright. */
const UPRIGHT_LENGTH = 130;

/**
 * Halved first, so that the widest range of floats does not overflow.
 * @type {(range: [number, number], from: number, to: number) => (value: number) => number}
 */
export const scale = ([low, high], from, to) => (value) =>
  from + (to - from) * (high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5);

/** @param {string[]} texts */
export const widest = (texts) => texts.reduce((most, text) => Math.max(most, textWidth(text)), 0);

/**
 * A line of labels, each `at` in pixels. One that would touch the one before is left out.
 * @param {{at: number, label: string}[]} labels
 * @param {number} y
 * @param {number} width
 */
function labelLine(labels, y, width) {
  let free = 0;
  return labels.flatMap(({ at, label }) => {
    const text = fitted(label, width);
    const half = textWidth(text) / 2;
    const middle = Math.max(half, Math.min(at, width - half));
    if (!text || middle - half < free) return [];
    free = middle + half + LABEL_GAP / 2;
    return [textAt(text, middle, y, "middle")];
  });
}

/**
 * Labels evenly spaced places: level if they fit or are on a scale, and otherwise upright.
 * @param {Axis} axis
 * @param {Box} box
 * @param {number} width
 */
function placeLabels({ places, ticks }, box, width) {
  const band = (box.right - box.left) / places.length;
  const longest = Math.min(widest(places.slice(0, 400).map((it) => it.label)), UPRIGHT_LENGTH);
  const isLevel = ticks.length > 0 || longest + LABEL_GAP / 2 <= band;
  const every = Math.ceil((isLevel ? longest + LABEL_GAP / 2 : LABEL_LINE - 2) / band);
  const labelled = places.map(({ label }, index) => ({ label, at: box.left + band * (index + 0.5) })).filter((_, index) => index % every === 0);
  if (isLevel) {
    const labels = labelled.map(({ at, label }) => ({ at, label: fitted(label, every * band - LABEL_GAP / 2) }));
    return { marks: labelLine(labels, box.bottom + LABEL_LINE - 2, width), height: LABEL_LINE + LABEL_GAP };
  }
  const marks = labelled.map(({ at, label }) => {
    const text = textAt(fitted(label, longest), at, box.bottom + 4, "end");
    text.setAttribute("transform", `rotate(-90 ${at} ${box.bottom + 4})`);
    return text;
  });
  return { marks, height: longest + LABEL_GAP };
}

/**
 * All that goes under a plot, and its height.
 * @param {Axis} axis
 * @param {Box} box
 * @param {number} width
 * @param {boolean} byPlaces Whether the places are evenly spaced whatever their scale.
 */
export function labelsBelow(axis, box, width, byPlaces) {
  const toX = scale(axis.range, box.left, box.right);
  const fits = (/** @type {Tick[]} */ ticks) => {
    const room = widest(ticks.map((tick) => tick.label)) + 2 * LABEL_GAP;
    return ticks.slice(1).every((tick, index) => toX(tick.at) - toX(ticks[index].at) >= room);
  };
  const ticks = byPlaces ? undefined : (axis.ticks.find(fits) ?? axis.ticks.at(-1));
  let { marks, height } = ticks ? { marks: [], height: LABEL_GAP } : placeLabels(axis, box, width);
  const lines = [
    ticks?.map(({ at, label }) => ({ at: toX(at), label })),
    ticks?.map(({ at, context }) => ({ at: toX(at), label: context })),
    [{ at: (box.left + box.right) / 2, label: axis.name }],
  ];
  for (const line of lines) {
    if (!line?.some((it) => it.label)) continue;
    marks = [...marks, ...labelLine(line, box.bottom + height + LABEL_LINE / 2, width)];
    height += LABEL_LINE;
  }
  return { marks, height };
}
