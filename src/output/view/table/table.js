// The table, which sorts, filters, turns pages and fills the screen.

import { writerFor } from "./amounts.js";
import { cellText, compareCells, counted, isUnordered } from "./cells.js";
import { button, html } from "../dom.js";
import { cellFilter } from "./filters.js";
import { toggleFullScreen } from "../host.js";
import { bodyRows, footerRows, wholeRow } from "./rows.js";
import { saveRows } from "./saving.js";

/** @import { Grid } from "../report.js" */

/** Laying out 1,000 wide rows at each key press would lag. */
const PAGE_ROWS = 100;

/**
 * @param {Grid} grid
 * @param {() => string} title A saved file is named after it.
 */
export function tableSection(grid, title) {
  const { columns, rows } = grid;
  const writers = columns.map((column, index) => writerFor(column, rows.map((row) => row[index])));
  const searchable = new Map(
    rows.map((row) => [row, columns.map((column, index) => cellText(row[index], column)).join("\n").toLowerCase()]),
  );
  let [ordered, matching, page] = [rows, rows, 0];

  function showPage(wanted = 0) {
    const words = filter.value.toLowerCase().split(/\s+/);
    const tests = columnFilters.flatMap(({ value }, index) => (value ? [{ index, passes: cellFilter(value, columns[index]) }] : []));
    matching = ordered.filter((row) => words.every((it) => searchable.get(row)?.includes(it)) && tests.every((it) => it.passes(row[it.index])));
    const lastPage = Math.max(Math.ceil(matching.length / PAGE_ROWS) - 1, 0);
    page = Math.min(Math.max(wanted, 0), lastPage);
    const first = page * PAGE_ROWS;
    const shown = matching.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...bodyRows(shown, columns, writers, (row, opener) => {
      opened.replaceChildren(wholeRow(row, columns, opener));
      opened.querySelector("button")?.focus();
    }));
    footer.replaceChildren(...footerRows(grid, matching, writers));
    scroller.scrollTop = 0;
    const range = lastPage ? `${first + 1}–${first + shown.length} of ` : "";
    status.textContent = range + counted(matching.length, matching.length < rows.length ? "matching row" : "row");
    previous.hidden = next.hidden = !lastPage;
    // Unlike `disabled`, this keeps the focus.
    [previous.ariaDisabled, next.ariaDisabled] = [String(page === 0), String(page === lastPage)];
  }

  /**
   * Ascending, then descending, then as the query had them. NULLs stay last.
   * @param {number} index
   */
  function sortBy(index) {
    const [column, before] = [columns[index], headers[index].ariaSort];
    for (const header of headers) header.ariaSort = null;
    ordered = rows;
    if (before !== "descending") {
      headers[index].ariaSort = before ? "descending" : "ascending";
      const sortable = rows.filter((row) => !isUnordered(row[index], column));
      sortable.sort((a, b) => (before ? -1 : 1) * compareCells(a[index], b[index], column));
      ordered = [...sortable, ...rows.filter((row) => isUnordered(row[index], column))];
    }
    showPage();
  }

  /** @type {(label: string, placeholder: string) => HTMLInputElement} */
  const filterBox = (label, placeholder) => {
    const box = html("input", { type: "search", placeholder, "aria-label": label, hidden: rows.length < 2 || undefined });
    box.addEventListener("input", () => showPage());
    return box;
  };
  const filter = filterBox("Filter rows", "Filter rows");
  const columnFilters = columns.map(({ name, kind }) => filterBox(`Filter ${name}`, kind === "number" ? "> 0" : "Filter"));
  const headers = columns.map(({ name, type, kind }, index) =>
    html("th", { scope: "col", class: kind }, button({ title: type }, () => sortBy(index), html("span", {}, name)), columnFilters[index]),
  );
  const [body, footer, opened] = [html("tbody"), html("tfoot"), html("div", { class: "opened" })];
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headers, html("th", { "aria-label": "Whole row" }))), body, footer);
  const scroller = html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Rows" }, table);
  const [status, saved] = [html("span", { class: "soft", role: "status" }), html("p", { class: "soft", role: "status" })];
  const previous = button({ "aria-label": "Previous page" }, () => showPage(page - 1), "‹");
  const next = button({ "aria-label": "Next page" }, () => showPage(page + 1), "›");
  const save = button({}, async () => (saved.textContent = await saveRows(title(), columns, matching)), "Save rows");
  const enlarge = button({}, toggleFullScreen, html("span", { class: "when-inline" }, "Full screen"), html("span", { class: "when-large" }, "Back"));
  showPage();
  const controls = html("div", { class: "row" }, filter, html("div", { class: "pager" }, status, previous, next, save, enlarge));
  const cut = grid.truncated && html("p", { class: "warning" }, "The result has more than the table shows. Sorting, filters and sums are of these rows only.");
  return html("section", { "aria-label": "Table" }, controls, saved, scroller, cut, opened);
}

/**
 * Puts `fresh` in the place of a table with the same columns, keeping its filters, its order and the focus.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
export function replaceTable(old, fresh) {
  const [before, after] = [old, fresh].map((it) => [...it.querySelectorAll(".row input, .row button, th input, th button")]);
  const focused = before.findIndex((it) => it === document.activeElement);
  old.replaceWith(fresh);
  before.forEach((control, index) => {
    const like = /** @type {HTMLInputElement | undefined} */ (after[index]);
    const order = control.parentElement?.ariaSort;
    if (like && control instanceof HTMLInputElement) {
      like.value = control.value;
      if (like.value) like.dispatchEvent(new Event("input"));
    } else for (let presses = order === "descending" ? 2 : order ? 1 : 0; presses; presses--) like?.click();
    if (index === focused) like?.focus();
  });
  return fresh;
}
