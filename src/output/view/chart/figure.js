// One chart on the page, with its title, its legend and its remarks.

import { plotWithCursor } from "./cursor.js";
import { button, html, swatch } from "../dom.js";
import { drawHeatmap, heatKey } from "./heatmap.js";
import { readFont } from "./labels.js";
import { drawLying } from "./lying.js";
import { colorOf } from "./model.js";
import { drawUpright } from "./plot.js";

/** @import { Chart } from "./model.js" */
/** @typedef {{hidden: number[], flip: (series: number) => void}} Toggles */

/** @param {Chart} chart */
function largeNumbers({ x, panels: [{ marks }] }) {
  const cards = marks.map(({ place, text, exact }) => {
    const name = html("dt", { hidden: marks.length === 1 || undefined }, x.places[place].label);
    return html("div", { class: "card" }, name, html("dd", { class: "figure", title: exact, "data-exact": exact.replaceAll(",", "") }, text));
  });
  return html("dl", { class: "figures" }, ...cards);
}

/**
 * @param {Chart} chart
 * @param {Toggles} [toggles]
 */
function legendOf(chart, toggles) {
  const entries = chart.series.map((series, index) => {
    const parts = [swatch(colorOf(series)), html("span", { class: "name" }, series.name)];
    if (!toggles) return html("span", { class: "entry" }, ...parts);
    const attributes = { class: "entry", title: series.name, "aria-pressed": !toggles.hidden.includes(index), "data-key": `series ${index}` };
    return button(attributes, () => toggles.flip(index), ...parts);
  });
  const isPartial = !chart.lies && chart.form !== "heatmap" && chart.x.places.some((place) => place.is_partial);
  const partial = isPartial && html("span", { class: "entry soft" }, `${chart.form === "line" ? "Dotted" : "Pale"}: incomplete period`);
  const parts = chart.form === "heatmap" ? heatKey(chart.panels[0]) : [...(chart.has_legend ? entries : []), ...(partial ? [partial] : [])];
  return parts.length > 0 && html("div", { class: "legend", role: "group", "aria-label": "Series" }, ...parts);
}

/**
 * It is drawn once it is on the page, and again whenever its width changes.
 * @param {Chart} chart
 */
function plotOf(chart) {
  const plot = plotWithCursor();
  let drawnWidth = 0;
  const draw = () => {
    // A drawing closes the tip, so none is made at the width that it has already.
    if (!plot.element.clientWidth || drawnWidth === plot.element.clientWidth) return;
    drawnWidth = plot.element.clientWidth;
    readFont();
    const drawer = chart.form === "heatmap" ? drawHeatmap : chart.lies ? drawLying : drawUpright;
    plot.show(drawer(chart, drawnWidth), chart.title || chart.panels[0].name);
  };
  // Drawing changes the height that is being observed, which has to wait for the callback's end.
  new ResizeObserver(() => setTimeout(draw)).observe(plot.element);
  return { element: plot.element, draw };
}

/**
 * @param {Chart} chart
 * @param {Toggles} [toggles]
 */
export function figureOf(chart, toggles) {
  const plot = chart.form === "number" ? { element: largeNumbers(chart), draw() {} } : plotOf(chart);
  const element = html(
    "section",
    { "aria-label": "Chart", "data-form": chart.form },
    !!chart.title && html("header", {}, html("h1", {}, chart.title), html("p", { class: "soft" }, chart.subtitle)),
    legendOf(chart, toggles),
    plot.element,
    chart.remarks.length > 0 && html("p", { class: "soft remarks" }, chart.remarks.join(" ")),
  );
  return { element, draw: plot.draw };
}
