// Shows a drawing, and its exact values where the pointer or the arrow keys rest.

import { html, svg, swatch } from "../dom.js";

/** @import { Drawing, Stop } from "./model.js" */

const TIP_GAP = 12;
/** A tip covers the chart, and the table has the whole text. */
const LONGEST_TIP_TEXT = 120;

const clipped = (/** @type {string} */ text) =>
  text.length > LONGEST_TIP_TEXT ? `${Array.from(text).slice(0, LONGEST_TIP_TEXT).join("")}…` : text;

/**
 * @param {Stop[]} stops
 * @param {number} x
 * @param {number} y
 */
function nearestStop(stops, x, y) {
  const distances = stops.map(({ box }) =>
    Math.hypot(Math.max(box.left - x, 0, x - box.right), Math.max(box.top - y, 0, y - box.bottom)),
  );
  return stops[distances.indexOf(distances.reduce((a, b) => Math.min(a, b), Infinity))];
}

/**
 * Up and down keep to one x where it has several stops, as in a heat map.
 * @param {Stop[]} stops
 * @param {Stop} from
 * @param {string} key
 */
function stopAfterKey(stops, from, key) {
  if (key === "Home" || key === "End") return stops.at(key === "Home" ? 0 : -1);
  if (!key.startsWith("Arrow")) return undefined;
  const sameX = stops.filter((stop) => stop.place === from.place);
  const among = (key === "ArrowUp" || key === "ArrowDown") && sameX.length > 1 ? sameX : stops;
  return among[among.indexOf(from) + (key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1)] ?? from;
}

export function plotWithCursor() {
  const [picture, cursor] = [svg("svg", { "aria-hidden": true }), svg("g")];
  const tip = html("div", { class: "tip", role: "status" });
  const attributes = { class: "plot", tabindex: 0, role: "application", "aria-roledescription": "chart" };
  const element = html("div", attributes, picture, tip);
  /** @type {Stop[]} */
  let stops = [];
  /** @type {Stop | undefined} */
  let current;

  /** @param {Stop} [stop] */
  function rest(stop) {
    if (stop === current) return;
    current = stop;
    cursor.replaceChildren();
    tip.replaceChildren();
    if (!stop) return;
    const { box: { left, right, top, bottom }, place, entries, dots } = stop;
    cursor.append(
      svg("rect", { class: "cursor", x: left, y: top, width: right - left, height: bottom - top }),
      ...dots.map(({ x, y, color }) => svg("circle", { class: "ring", cx: x, cy: y, r: 4, style: `color: ${color}` })),
    );
    tip.append(
      html("p", { class: "soft" }, clipped(place.label), place.is_partial && " (incomplete)"),
      ...entries.map(({ name, text, color }) =>
        html("p", {}, swatch(color), html("span", {}, clipped(name)), " ", html("span", { class: "value" }, text)),
      ),
    );
    // Beside the stop if there is room, or else below or above it.
    const [spareWidth, spareHeight] = [element.clientWidth - tip.offsetWidth, element.clientHeight - tip.offsetHeight];
    const beside = [right + TIP_GAP, left - TIP_GAP - tip.offsetWidth].find((x) => x >= 0 && x <= spareWidth);
    const clear = bottom <= spareHeight ? bottom : top - tip.offsetHeight;
    tip.style.left = `${beside ?? (left > element.clientWidth / 2 ? 0 : spareWidth)}px`;
    tip.style.top = `${Math.max(0, beside === undefined ? clear : Math.min(top, spareHeight))}px`;
  }

  /** @param {PointerEvent} event */
  function follow({ clientX, clientY }) {
    const { left, top } = element.getBoundingClientRect();
    rest(nearestStop(stops, clientX - left, clientY - top));
  }
  element.addEventListener("pointermove", follow);
  element.addEventListener("pointerdown", follow);
  // A finger leaves as soon as it has tapped.
  element.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && rest());
  element.addEventListener("focus", () => rest(current ?? stops[0]));
  element.addEventListener("blur", () => rest());
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return rest();
    const next = stops.length ? stopAfterKey(stops, current ?? stops[0], event.key) : undefined;
    if (!next) return;
    event.preventDefault();
    rest(next);
  });

  /**
   * @param {Drawing} drawing
   * @param {string} description
   */
  function show(drawing, description) {
    rest();
    stops = drawing.stops;
    element.setAttribute("aria-label", `${description}. The arrow keys read its values.`);
    picture.setAttribute("width", String(element.clientWidth));
    picture.setAttribute("height", String(drawing.height));
    picture.replaceChildren();
    for (const mark of [...drawing.marks, cursor]) picture.append(mark);
  }
  return { element, show };
}
