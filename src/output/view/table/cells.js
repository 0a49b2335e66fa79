// A cell's exact text and its order.

/** @typedef {null | boolean | number | string | object} Cell */
/** @typedef {"number" | "time" | "text" | "nested"} Kind */
/** @typedef {{name: string, type: string, kind: Kind, isMeasure?: boolean, addsUp?: boolean}} Column */

const WRAPPERS = /^(?:Nullable\(|LowCardinality\(|SimpleAggregateFunction\(\w+, )*/;
const NOT_FINITE = new Map([["inf", Infinity], ["-inf", -Infinity]]);
export const EXACT_DIGITS = /^-?\d+(\.\d+)?$/;
const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * @param {string} name
 * @param {string} type
 * @returns {Column}
 */
export function columnOf(name, type) {
  const inner = type.replace(WRAPPERS, "");
  if (/^(U?Int\d|B?Float|Decimal)/.test(inner)) return { name, type, kind: "number" };
  if (inner.startsWith("Date")) return { name, type, kind: "time" };
  return { name, type, kind: /^(Array|Map|Tuple|Nested|JSON)/.test(inner) ? "nested" : "text" };
}

/**
 * @param {Cell} cell
 * @param {Column} column
 */
export function cellText(cell, column) {
  if (cell === null) return "NULL";
  if (typeof cell !== "object") return Object.is(cell, -0) ? "-0" : String(cell);
  // A Map may have a key named `hex` too.
  return column.kind === "text" && "hex" in cell ? `0x${cell.hex}` : JSON.stringify(cell);
}

/**
 * Decimal numbers as whole numbers of the smallest unit that any of them has.
 * @param {string[]} texts
 */
export function inUnits(texts) {
  const parts = texts.map((text) => text.split("."));
  const decimals = parts.reduce((most, [, fraction = ""]) => Math.max(most, fraction.length), 0);
  return { decimals, units: parts.map(([whole, fraction = ""]) => BigInt(whole + fraction.padEnd(decimals, "0"))) };
}

/**
 * NULL and NaN, which have no place in an order.
 * @param {Cell} cell
 * @param {Column} column
 */
export function isUnordered(cell, column) {
  return cell === null || (column.kind === "number" && cell === "nan");
}

/**
 * @param {Cell} left
 * @param {Cell} right
 * @param {Column} column
 */
export function compareCells(left, right, column) {
  const texts = [cellText(left, column), cellText(right, column)];
  if (column.kind === "text" || column.kind === "nested") return collator.compare(texts[0], texts[1]);
  const isNumber = column.kind === "number";
  const asFloats = () => texts.map((text) => NOT_FINITE.get(text) ?? Number(text));
  // The text of a time sorts as the time does.
  const [a, b] = !isNumber ? texts : texts.every((text) => EXACT_DIGITS.test(text)) ? inUnits(texts).units : asFloats();
  return Number(a > b) - Number(a < b);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
