// What the person can choose of a chart: its kind, x, the series and the measures.

import { button, html } from "../dom.js";

/** @import { Column } from "../table/cells.js" */
/** @import { Chart, Choice } from "./model.js" */

const KIND_NAMES = { line: "Line", bar: "Bar", stacked: "Stacked", scatter: "Scatter", heatmap: "Heat map" };

/**
 * @template T
 * @param {string} name
 * @param {[string, T][]} options
 * @param {T} chosen
 * @param {(value: T) => void} onChoose
 */
function picker(name, options, chosen, onChoose) {
  const isChosen = (/** @type {T} */ value) => JSON.stringify(value) === JSON.stringify(chosen);
  const items = options.map(([label, value]) => html("option", { selected: isChosen(value) || undefined }, label));
  const select = html("select", { "aria-label": name, "data-key": name }, ...items);
  select.addEventListener("change", () => onChoose(options[select.selectedIndex][1]));
  return html("label", {}, html("span", { class: "soft" }, name), select);
}

/**
 * @param {Column[]} columns
 * @param {Chart | undefined} chart
 * @param {Choice} choice
 * @param {(choice: Choice) => void} onChoose
 */
export function chartControls(columns, chart, choice, onChoose) {
  // Another chart has other series, so none of them stays hidden.
  const choose = (/** @type {Choice} */ change) => onChoose({ ...choice, ...change, hidden: [] });
  const current = chart?.form === "funnel" ? "bar" : chart?.form;
  const kinds = Object.entries(KIND_NAMES).map(([kind, name]) =>
    button({ "aria-pressed": kind === current, "data-key": kind }, () => choose({ kind }), name),
  );
  const places = columns.map((_, index) => index).filter((index) => columns[index].kind !== "nested");
  const drawn = choice.measures ?? chart?.measures ?? [];
  const measures = places.filter((index) => columns[index].isMeasure).map((index) => {
    const box = html("input", { type: "checkbox", checked: drawn.includes(index) || undefined, "data-key": `measure ${index}` });
    box.addEventListener("change", () => choose({ measures: box.checked ? [...drawn, index] : drawn.filter((it) => it !== index) }));
    return html("label", {}, box, columns[index].name);
  });
  /** @type {[string, number | undefined][]} */
  const xs = places.map((index) => [columns[index].name, index]);
  /** @type {[string, number[] | undefined][]} */
  const series = places.filter((index) => !columns[index].isMeasure).map((index) => [columns[index].name, [index]]);
  return html(
    "div",
    { class: "controls" },
    html("div", { class: "switch", role: "group", "aria-label": "Chart type" }, ...kinds),
    picker("X", [["Automatic", undefined], ...xs], choice.x, (x) => choose({ x })),
    picker("Series", [["Automatic", undefined], ["None", []], ...series], choice.series, (it) => choose({ series: it })),
    measures.length > 1 && html("div", { class: "controls", role: "group", "aria-label": "Measures" }, ...measures),
  );
}
