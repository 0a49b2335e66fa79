// Text in a chart, measured and cut to fit.

import { svg } from "../dom.js";

/** As in style.css. */
const LABEL_SIZE = "11px";
/** No label has room for more, so the rest of a long cell is not measured. */
const LONGEST_LABEL = 300;
const ruler = document.createElement("canvas").getContext("2d");
const graphemes = new Intl.Segmenter();

/** The host may have changed the font since the last drawing. */
export function readFont() {
  if (ruler) ruler.font = `${LABEL_SIZE} ${getComputedStyle(document.body).fontFamily}`;
}

/** @param {string} text */
export function textWidth(text) {
  if (!ruler) return 0;
  return ruler.measureText(text.slice(0, LONGEST_LABEL)).width;
}

/**
 * Cuts the middle, since labels such as paths often differ only at the end.
 * @param {string} text
 * @param {number} width
 */
export function fitted(text, width) {
  if (text.length <= LONGEST_LABEL && textWidth(text) <= width) return text;
  const ends = [text.slice(0, LONGEST_LABEL), text.slice(-LONGEST_LABEL)];
  const [head, tail] = ends.map((end) => Array.from(graphemes.segment(end), (it) => it.segment));
  const cut = (/** @type {number} */ kept) => `${head.slice(0, kept).join("")}…${tail.slice(-kept).join("")}`;
  let kept = Math.ceil((head.length * width) / textWidth(text) / 2);
  while (kept > 1 && textWidth(cut(kept)) > width) kept--;
  return cut(kept);
}

/**
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {"start" | "middle" | "end"} anchor
 * @param {string} [look] Its class.
 */
export function textAt(text, x, y, anchor, look) {
  return svg("text", { x, y, "text-anchor": anchor, class: look }, text);
}
