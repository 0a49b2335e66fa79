// What the person types to filter the table.

import { cellText, compareCells, isUnordered } from "./cells.js";

/** @import { Cell, Column } from "./cells.js" */

const COMPARISON = /^(<=|>=|!=|<|>|=)\s*(.*)$/s;
/** @type {Record<string, (order: number) => boolean>} */
const OPERATORS = {
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
  "=": (order) => order === 0,
  "!=": (order) => order !== 0,
};

/**
 * A cell passes if it holds the text, or meets a comparison such as `>= 1,000`.
 * @param {string} typed
 * @param {Column} column
 * @returns {(cell: Cell) => boolean}
 */
export function cellFilter(typed, column) {
  const text = column.kind === "number" ? typed.trim().replaceAll(",", "") : typed.trim();
  const [, operator, value] = COMPARISON.exec(text) ?? [];
  if (!operator) return (cell) => cellText(cell, column).toLowerCase().includes(text.toLowerCase());
  if (!value) return () => true;
  if (column.kind === "number" && Number.isNaN(Number(value))) return () => false;
  return (cell) => (isUnordered(cell, column) ? operator === "!=" : OPERATORS[operator](compareCells(cell, value, column)));
}
