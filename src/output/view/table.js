// The table, which sorts, filters and turns pages.

import { cellText, compareCells, counted, isUnordered } from "./cells.js";
import { button, html } from "./dom.js";

/** @import { Cell, Column } from "./cells.js" */
/** @import { Report } from "./report.js" */

/** Laying out 1,000 wide rows at each key press would lag. */
const PAGE_ROWS = 100;

/**
 * @param {Cell[]} row
 * @param {Column[]} columns
 */
function tableRow(row, columns) {
  const cells = columns.map((column, index) => {
    const attributes = { class: row[index] === null ? "null" : undefined, dir: column.kind === "text" ? "auto" : undefined };
    return html("td", { class: column.kind }, html("div", attributes, cellText(row[index], column)));
  });
  return html("tr", {}, ...cells);
}

/**
 * @param {NonNullable<Report["footer"]>} footer
 * @param {Column[]} columns
 */
function tableFooter({ label, cells }, columns) {
  const row = tableRow(cells, columns);
  // In a row of totals, a grouping column holds only its type's default.
  const isDefault = !cells[0] || /^(0$|1970-01-01)/.test(String(cells[0]));
  if (isDefault || cells[0] === label) row.cells[0].replaceChildren(html("div", {}, label));
  else row.cells[0].prepend(html("div", { class: "soft" }, label));
  return html("tfoot", {}, row);
}

/** @param {Pick<Report, "grid" | "footer">} report */
export function tableSection({ grid: { columns, rows }, footer }) {
  const searchable = new Map(
    rows.map((row) => [row, columns.map((column, index) => cellText(row[index], column)).join("\n").toLowerCase()]),
  );
  let [ordered, page] = [rows, 0];

  function showPage(wanted = 0) {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = ordered.filter((row) => words.every((word) => searchable.get(row)?.includes(word)));
    const lastPage = Math.max(Math.ceil(matching.length / PAGE_ROWS) - 1, 0);
    page = Math.min(Math.max(wanted, 0), lastPage);
    const first = page * PAGE_ROWS;
    const shown = matching.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...shown.map((row) => tableRow(row, columns)));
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

  const headers = columns.map(({ name, type, kind }, index) => {
    const shortType = type.replace(/^LowCardinality\((.*)\)$/, "$1").replace(/^(Enum\d+)\(.*/s, "$1");
    const label = [html("span", {}, name), html("small", {}, shortType)];
    return html("th", { scope: "col", class: kind }, button({ title: type }, () => sortBy(index), ...label));
  });
  const body = html("tbody");
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headers)), body, footer && tableFooter(footer, columns));
  const scroller = html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Rows" }, table);
  const filter = html("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows" });
  filter.hidden = rows.length < 2;
  filter.addEventListener("input", () => showPage());
  const status = html("span", { class: "soft", role: "status" });
  const previous = button({ "aria-label": "Previous page" }, () => showPage(page - 1), "‹");
  const next = button({ "aria-label": "Next page" }, () => showPage(page + 1), "›");
  showPage();
  const controls = html("div", { class: "row" }, filter, html("div", { class: "pager" }, status, previous, next));
  return html("section", { "aria-label": "Table" }, controls, scroller);
}
