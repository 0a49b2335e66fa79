// Exact values on their way out: to the clipboard, and to a file.

import { cellText } from "./cells.js";
import { saveFile } from "../host.js";

/** @import { Cell, Column } from "./cells.js" */

/** A spreadsheet would run text that begins like this as a formula. */
const FORMULA = /^[=+\-@\t\r]/;

/**
 * As in an export: NULL is an empty field, and text never becomes a formula.
 * @param {string} text
 * @param {boolean} isNumber
 * @param {string} separator
 */
function fieldOf(text, isNumber, separator) {
  const safe = !isNumber && FORMULA.test(text) ? `'${text}` : text;
  return safe === "" || safe.includes(separator) || /["\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/**
 * Whether it worked. The newer clipboard API needs a permission that a host need not give.
 * @param {string} text
 */
export function copyText(text) {
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("copy", fill, { capture: true });
  const isCopied = document.execCommand("copy");
  removeEventListener("copy", fill, { capture: true });
  return isCopied;
}

/**
 * Gives the selected numbers and cells exactly, a row to a line. A part of one text is left as it is.
 * @param {ClipboardEvent} event
 */
export function copyExactly(event) {
  const selection = getSelection();
  const cells = [...document.querySelectorAll("[data-exact]")].filter((it) => selection?.containsNode(it, true));
  if (!cells.length || (cells.length === 1 && !cells[0].matches(".number, .figure"))) return;
  const fields = cells.map((cell, index) => {
    const separator = index === 0 ? "" : cell.parentNode === cells[index - 1].parentNode ? "\t" : "\n";
    return separator + fieldOf(cell.getAttribute("data-exact") ?? "", cell.matches(".number, .figure"), "\t");
  });
  event.clipboardData?.setData("text/plain", fields.join(""));
  event.preventDefault();
}

/**
 * Returns what to tell the person.
 * @param {string} title
 * @param {Column[]} columns
 * @param {Cell[][]} rows
 */
export async function saveRows(title, columns, rows) {
  const line = (/** @type {Cell[]} */ row) =>
    columns.map((it, index) => (row[index] === null ? "" : fieldOf(cellText(row[index], it), it.kind === "number", ",")));
  const csv = [columns.map((it) => fieldOf(it.name, false, ",")), ...rows.map(line)].map((it) => `${it.join(",")}\n`).join("");
  const name = (title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["rows"]).join("-").slice(0, 60);
  const saved = saveFile(`${name}.csv`, "text/csv", csv);
  if (!saved) return copyText(csv) ? "This client saves no files, so the rows were copied as CSV." : "This client saves no files.";
  return (await saved) ? "Saved." : "The rows were not saved.";
}
