// The table's rows, its footer, and one row opened whole.

import { sumOf } from "./amounts.js";
import { cellText, counted } from "./cells.js";
import { button, html } from "../dom.js";

/** @import { Cell, Column } from "./cells.js" */
/** @import { Grid } from "../report.js" */
/** @typedef {((cell: Cell) => string)[]} Writers One for each column. */

/** A cell shows three lines, which hold less than this. */
const CLAMPED_CHARS = 400;

/**
 * @param {Cell[]} row
 * @param {Column[]} columns
 * @param {Writers} writers
 */
function cellsOf(row, columns, writers) {
  return columns.map((column, index) => {
    const [exact, shown] = [cellText(row[index], column), writers[index](row[index])];
    const inner = { class: row[index] === null ? "null" : undefined, dir: column.kind === "text" ? "auto" : undefined };
    const attributes = { class: column.kind, "data-exact": exact, title: shown === exact ? undefined : exact };
    return html("td", attributes, html("div", inner, shown.length > CLAMPED_CHARS ? `${shown.slice(0, CLAMPED_CHARS)}…` : shown));
  });
}

/**
 * Tab stops at the first row's button, and the arrow keys go on to the others.
 * @param {Cell[][]} rows
 * @param {Column[]} columns
 * @param {Writers} writers
 * @param {(row: Cell[], opener: HTMLElement) => void} onOpen
 */
export function bodyRows(rows, columns, writers, onOpen) {
  /** @type {HTMLElement[]} */
  const openers = rows.map((row, index) => {
    const opener = button({ "aria-label": "Open row", tabindex: index ? -1 : 0 }, () => onOpen(row, opener), "⋯");
    opener.addEventListener("keydown", (event) => {
      const next = openers[index + Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp")];
      if (!next || next === opener) return;
      event.preventDefault();
      next.focus();
    });
    return opener;
  });
  return rows.map((row, index) => html("tr", {}, ...cellsOf(row, columns, writers), html("td", { class: "open" }, openers[index])));
}

/**
 * The query's own totals hold only for all of its rows. Any others are added up here, in the
 * columns where a sum means something.
 * @param {Grid} grid
 * @param {Cell[][]} matching
 * @param {Writers} writers
 */
export function footerRows({ columns, rows, totals }, matching, writers) {
  const own = matching.length === rows.length ? totals : undefined;
  if (!own && (rows.length < 2 || !columns.some((it) => it.addsUp))) return [];
  const cells = columns.map((column, index) => {
    if (own) return column.isMeasure === false || column.kind !== "number" ? "" : own[index];
    return column.addsUp ? sumOf(column, matching.map((row) => row[index])) : "";
  });
  const row = html("tr", {}, ...cellsOf(cells, columns, writers), html("td"));
  row.cells[0].prepend(html("div", {}, own ? "Totals" : `Sum of ${counted(matching.length, "row")}`));
  return [row];
}

/**
 * @param {Cell[]} row
 * @param {Column[]} columns
 * @param {HTMLElement} opener It gets the focus back.
 */
export function wholeRow(row, columns, opener) {
  const close = () => {
    card.remove();
    opener.focus();
  };
  const values = columns.flatMap((column, index) => [html("dt", { class: "soft" }, column.name), html("dd", { dir: "auto" }, cellText(row[index], column))]);
  const card = html("section", { class: "card whole", "aria-label": "Whole row" }, button({}, close, "Close"), html("dl", { tabindex: 0 }, ...values));
  card.addEventListener("keydown", (event) => event.key === "Escape" && close());
  return card;
}
