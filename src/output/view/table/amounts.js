// Amounts as a person reads them, and their exact sums.

import { EXACT_DIGITS, cellText, inUnits } from "./cells.js";

/** @import { Cell, Column } from "./cells.js" */

/** Of the largest float in a column, and of the smallest. */
const FLOAT_DIGITS = 5;
const LEAST_DIGITS = 2;
const MOST_DECIMALS = 8;
/** A sum of floats has rounding errors past so many digits. */
const FLOAT_SUM_DIGITS = 13;

const isFloat = (/** @type {Column} */ column) => /Float/.test(column.type);

/**
 * Writes a column's cells with grouped digits and one number of decimals. Only floats are rounded.
 * @param {Column} column
 * @param {Cell[]} cells
 * @returns {(cell: Cell) => string}
 */
export function writerFor(column, cells) {
  if (!column.isMeasure) return (cell) => cellText(cell, column);
  const texts = cells.map((cell) => cellText(cell, column)).filter((text) => EXACT_DIGITS.test(text));
  let decimals = texts.reduce((most, text) => Math.max(most, text.split(".")[1]?.length ?? 0), 0);
  if (isFloat(column)) {
    const powers = texts.map((text) => Math.floor(Math.log10(Math.abs(Number(text))))).filter(Number.isFinite);
    const needed = Math.max(2, FLOAT_DIGITS - 1 - Math.max(...powers), LEAST_DIGITS - 1 - Math.min(...powers));
    decimals = Math.min(decimals, needed, MOST_DECIMALS);
  }
  return (cell) => {
    const exact = cellText(cell, column);
    if (!EXACT_DIGITS.test(exact)) return exact;
    const [whole, fraction = ""] = (isFloat(column) ? Number(exact).toFixed(decimals) : exact).split(".");
    return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (decimals || fraction ? `.${fraction.padEnd(decimals, "0")}` : "");
  };
}

/**
 * @param {Column} column
 * @param {Cell[]} cells
 * @returns {Cell}
 */
export function sumOf(column, cells) {
  const texts = cells.filter((cell) => cell !== null).map((cell) => cellText(cell, column));
  if (isFloat(column) || !texts.every((text) => EXACT_DIGITS.test(text))) {
    const sum = texts.reduce((all, text) => all + Number(text), 0);
    return Number.isFinite(sum) ? Number(sum.toPrecision(FLOAT_SUM_DIGITS)) : "";
  }
  const { decimals, units } = inUnits(texts);
  const sum = units.reduce((all, it) => all + it, 0n);
  const digits = String(sum < 0n ? -sum : sum).padStart(decimals + 1, "0");
  const point = digits.length - decimals;
  return `${sum < 0n ? "-" : ""}${digits.slice(0, point)}${decimals ? "." : ""}${digits.slice(point)}`;
}
