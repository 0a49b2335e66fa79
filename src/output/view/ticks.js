// Round numbers and times to label an axis with.

/** @typedef {{at: number, label: string}} Tick */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const MONTH = 30 * DAY;
const FIRST_MONDAY = 4 * DAY;
const TIME_STEPS = [
  1, 5, 20, 100, 500,
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14].map((count) => count * DAY),
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];
/** Floats that differ only past so many digits are one value to an axis. */
const AXIS_DIGITS = 12;

/**
 * Short, as in 1.5M, but with the digits that tell it from a number `step` away.
 * @param {number} value
 * @param {number} step
 */
export function shortNumber(value, step) {
  const size = Math.abs(value);
  if (size < step / 2) return "0";
  const digits = Math.floor(Math.log10(size)) - Math.floor(Math.log10(step)) + 1;
  // Below 10,000 a number may be a year or a code, and is as short in full.
  const short = size < 1e4 ? "standard" : "compact";
  const notation = size >= 1e15 || size < 1e-5 ? "scientific" : short;
  const maximumSignificantDigits = Math.min(Math.max(digits, 1), AXIS_DIGITS + 2);
  return value.toLocaleString("en", { notation, maximumSignificantDigits, useGrouping: false });
}

/**
 * At most about `count` ticks, from `low` or below to `high` or above.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 * @param {boolean} areWhole
 * @returns {Tick[]}
 */
export function numberTicks(low, high, count, areWhole) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (high - low <= size / 10 ** AXIS_DIGITS || size < 1e-300) {
    [low, high] = size < 1e-300 ? [0, 1] : [low - size / 10, high + size / 10];
  }
  const least = Math.max(high / count - low / count, Number(areWhole));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.floor(low / step);
  const ats = Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => (first + index) * step);
  // The round number beyond the largest float is not one.
  const finite = ats.map((at) => Math.min(Math.max(at, -Number.MAX_VALUE), Number.MAX_VALUE));
  return finite.map((at) => ({ at, label: shortNumber(at, step) }));
}

/** @type {(at: number, parts: Intl.DateTimeFormatOptions) => string} */
const dateLabel = (at, parts) => new Date(at).toLocaleDateString("en", { timeZone: "UTC", ...parts });

/**
 * At most about `count` ticks between two times, no closer than `finest`.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 * @param {number} finest
 * @returns {Tick[]}
 */
export function timeTicks(low, high, count, finest) {
  const least = Math.max((high - low) / count, finest);
  const step = TIME_STEPS.find((it) => it >= least);
  const ticks = [];
  if (step) {
    const clockEnd = step < SECOND ? "00:00:00.000" : step < MINUTE ? "00:00:00" : "00:00";
    const origin = step >= 7 * DAY ? FIRST_MONDAY : 0;
    for (let at = Math.ceil((low - origin) / step) * step + origin; at <= high; at += step) {
      const clock = new Date(at).toISOString().split("T")[1].slice(0, clockEnd.length);
      ticks.push({ at, label: at % DAY ? clock : dateLabel(at, { month: "short", day: "numeric" }) });
    }
    return ticks;
  }
  const months = MONTH_STEPS.find((it) => it * MONTH >= least) ?? Math.max(...MONTH_STEPS);
  const firstYear = new Date(low).getUTCFullYear();
  for (let month = Math.floor((firstYear * 12) / months) * months; ; month += months) {
    const at = Date.UTC(Math.floor(month / 12), month % 12);
    if (!(at <= high)) return ticks;
    const label = dateLabel(at, { year: "numeric", month: months < 12 ? "short" : undefined });
    if (at >= low) ticks.push({ at, label });
  }
}
