// Quantities and names as text.

/** @import { ProfileFunction } from "./profile.js" */

const LONG_NAME = 48;
const countFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
export function countText(count) {
  return countFormat.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function countedText(count, noun) {
  return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} ns */
export function durationText(ns) {
  if (ns < 999.5) return ns ? `${Math.round(ns)} ns` : "0";
  const [size, unit] = ns < 999.5e3 ? [1e3, "µs"] : ns < 999.5e6 ? [1e6, "ms"] : [1e9, "s"];
  const value = ns / size;
  return `${value < 999.5 ? value.toPrecision(3) : countText(value)} ${unit}`;
}

/**
 * A time in seconds with all its digits, as --time takes it.
 * @param {number} ns
 */
export function secondsText(ns) {
  const fraction = String(ns % 1e9).padStart(9, "0");
  return `${Math.floor(ns / 1e9)}.${fraction}`.replace(/\.?0*$/, "");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {ProfileFunction} func */
export function fullName({ name, binary }) {
  return name === "[unknown]" && binary !== name ? `${name} in ${baseName(binary)}` : name;
}

/**
 * A long name without its template arguments, which would push the function's own out of sight.
 * @param {ProfileFunction} func
 */
export function briefName(func) {
  const name = fullName(func);
  if (name.length <= LONG_NAME) return name;
  let brief = "";
  let depth = 0;
  for (const [piece] of name.matchAll(/operator(?:<=>|<<?|>>?)|->|\w+|./gsu)) {
    if (piece === ">" && depth) depth--;
    if (!depth) brief += piece;
    // Only after a name: Rust's <T as Trait> and Python's <module> are no arguments.
    if (piece === "<" && (depth || /[\w ]<$/.test(brief)) && !depth++) brief += "…";
  }
  return depth ? name : brief;
}
