// A cell's text, order and position. Only a position passes through a float.

/** @typedef {null | boolean | number | string | object} Cell */
/** @typedef {"number" | "time" | "text" | "nested"} Kind */
/** @typedef {{name: string, type: string, kind: Kind}} Column */

const WRAPPERS = /^(?:Nullable\(|LowCardinality\(|SimpleAggregateFunction\(\w+, )*/;
const NOT_FINITE = new Map([["inf", Infinity], ["-inf", -Infinity]]);
const EXACT_DIGITS = /^-?\d+(\.\d+)?$/;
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
 * Where a number or time lies on an axis, or NaN. A time keeps its wall clock, read as UTC.
 * @param {Cell} cell
 * @param {Column} column
 */
export function position(cell, column) {
  if (typeof cell === "number") return cell;
  if (typeof cell !== "string") return NaN;
  if (column.kind !== "time") return Number(cell);
  const [date, time = "00:00:00"] = cell.split(" ");
  return Date.parse(`${date}T${time}Z`);
}

/**
 * @param {string} left
 * @param {string} right
 */
function compareDigits(left, right) {
  const parts = [left, right].map((text) => text.split("."));
  const scale = Math.max(...parts.map(([, fraction = ""]) => fraction.length));
  const [a, b] = parts.map(([whole, fraction = ""]) => BigInt(whole + fraction.padEnd(scale, "0")));
  return Number(a > b) - Number(a < b);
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
  if (isNumber && texts.every((text) => EXACT_DIGITS.test(text))) return compareDigits(texts[0], texts[1]);
  // What is left is floats, and times, whose text sorts as they do.
  const [a, b] = isNumber ? texts.map((text) => NOT_FINITE.get(text) ?? Number(text)) : texts;
  return Number(a > b) - Number(a < b);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
