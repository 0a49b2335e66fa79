// The chart with its controls: the type, the measure and the series.

import { plotWithCursor } from "./cursor.js";
import { button, html, swatch } from "./dom.js";
import { drawHeatmap } from "./heatmap.js";
import { drawFlatBars, drawUpright } from "./plot.js";
import { firstMeasures, firstType, plotted, rolesOf, typesFor } from "./series.js";

/** @import { ChartSource } from "./report.js" */
/** @import { ChartType, Plotted, Series } from "./series.js" */

const TYPE_NAMES = { line: "Line", bar: "Bar", stacked: "Stacked", scatter: "Scatter", heatmap: "Heat map" };

/**
 * @param {Plotted} data
 * @param {ChartType} type
 * @param {number} width
 */
function drawingOf(data, type, width) {
  if (!data.slots.length) return { height: 0, marks: [], stops: [] };
  if (type === "heatmap") return drawHeatmap(data, width);
  const liesFlat = (type === "bar" || type === "stacked") && data.x.kind !== "time" && data.x.kind !== "number";
  return (liesFlat ? drawFlatBars : drawUpright)(data, type, width);
}

/**
 * Undefined if no chart suits the columns.
 * @param {ChartSource} source
 */
export function chartSection(source) {
  const roles = rolesOf(source);
  if (!roles) return undefined;
  const nameOf = (/** @type {number} */ index) => source.grid.columns[index].name;
  const types = typesFor(source, roles);
  let type = firstType(source, roles);
  let measures = firstMeasures(source, roles);
  /** @type {Set<string>} */
  const hidden = new Set();
  const plot = plotWithCursor();
  let drawnWidth = 0;
  const legend = html("div", { class: "legend", role: "group", "aria-label": "Series" });
  const [caption, notes] = [html("span", { class: "soft" }), html("p", { class: "soft" })];

  /** @type {(series: Series) => HTMLElement} */
  const toggleFor = ({ name, color }) => {
    const flip = () => {
      if (!hidden.delete(name)) hidden.add(name);
      toggle.ariaPressed = String(!hidden.has(name));
      draw();
    };
    const attributes = { title: name, "aria-pressed": !hidden.has(name) };
    const toggle = button(attributes, flip, swatch(color), html("span", { class: "name" }, name));
    return toggle;
  };

  /** Leaves the series' toggles in place, since one may have the focus. */
  const draw = () => {
    if (!type || !plot.element.clientWidth) return;
    drawnWidth = plot.element.clientWidth;
    const data = plotted(source, { ...roles, measures }, type);
    const hasToggles = type !== "heatmap" && data.series.length > 1;
    const series = data.series.filter(({ name }) => !hasToggles || !hidden.has(name));
    const drawing = drawingOf({ ...data, series }, type, plot.element.clientWidth);
    const by = ` by ${[...roles.x, ...roles.series].map(nameOf).join(" and ")}`;
    const subject = measures.map(nameOf).join(", ") + by;
    plot.show(drawing, `${TYPE_NAMES[type]} chart of ${subject}`);
    caption.textContent = hasPicker ? by : subject;
    if (!legend.hasChildNodes()) legend.append(...(drawing.key ?? (hasToggles ? data.series.map(toggleFor) : [])));
    legend.hidden = !legend.hasChildNodes();
    notes.textContent = data.notes.join(" ");
    notes.hidden = !data.notes.length;
  };

  const choose = () => {
    for (const [index, choice] of typeButtons.entries()) choice.ariaPressed = String(types[index] === type);
    body.hidden = picker.hidden = !type;
    caption.textContent = "Show as a chart";
    legend.replaceChildren();
    draw();
  };

  const typeButtons = types.map((choice) => {
    const press = () => {
      type = choice;
      choose();
    };
    return button({}, press, TYPE_NAMES[choice]);
  });
  const choices = [...(roles.series.length ? [] : [roles.measures]), ...roles.measures.map((index) => [index])];
  const options = choices.map((choice) => {
    const selected = String(choice) === String(measures) || undefined;
    return html("option", { selected }, choice.length > 1 ? "All measures" : nameOf(choice[0]));
  });
  const hasPicker = roles.measures.length > 1 && !source.isComparison;
  const picker = html("select", { "aria-label": "Measure" }, ...options);
  picker.addEventListener("change", () => {
    measures = choices[picker.selectedIndex];
    choose();
  });
  const controls = html(
    "div",
    { class: "row" },
    html("p", {}, hasPicker && picker, caption),
    html("div", { class: "switch", role: "group", "aria-label": "Chart type" }, ...typeButtons),
  );
  const body = html("section", {}, plot.element, legend, notes);

  // A drawing closes the tip, so none is made at the width that it has already.
  const refit = () => {
    if (drawnWidth !== plot.element.clientWidth) draw();
  };
  // Drawing changes the height that is being observed, which has to wait for the callback's end.
  new ResizeObserver(() => setTimeout(refit)).observe(plot.element);
  choose();
  const element = html("section", { "aria-label": "Chart" }, !source.isComparison && controls, body);
  return { element, draw };
}
