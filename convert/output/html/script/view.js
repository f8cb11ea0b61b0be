// What the reader has chosen to see. It lives in the address, so Back and links work.

/** @import { Profile, Span } from "./profile.js" */

/**
 * @typedef {object} View
 * @property {string} event An event's name, or WALL_TIME.
 * @property {string} side In a diff: "change", "before" or "after".
 * @property {number[]} span From and to; empty for all the time.
 * @property {number[]} range The same, for what the timeline has zoomed to.
 * @property {number[]} threads Empty for all.
 * @property {number[]} zoom The functions from the root to the frame that fills the flame graph.
 * @property {number[]} selected One function, or none.
 * @property {string} search
 * @property {string} table "functions" or "waits".
 * @property {string} sort A column of the function table, or "" for the usual one.
 * @property {boolean} reversed
 * @property {boolean} inverted
 * @property {boolean} inlined
 * @property {boolean} kernel
 *
 * @typedef {"step" | "amend" | "preview"} Permanence Whether Back undoes a change, it becomes part
 *   of the last one, or the address does not get it yet.
 * @typedef {(change: Partial<View>, permanence?: Permanence) => void} Change
 */

export const WALL_TIME = "wall time";

/**
 * The event whose samples are CPU time, if there is one.
 * @param {Profile} profile
 */
export function clockOf(profile) {
  return profile.events.find((event) => event.isTime && !event.isWaits);
}

/** @param {Profile} profile */
export function eventNames(profile) {
  const names = profile.events.map((event) => event.name);
  const hasWallTime = clockOf(profile) && profile.events.some((event) => event.isWaits);
  return hasWallTime ? [...names, WALL_TIME] : names;
}

/**
 * @param {number[]} pair
 * @param {Profile} profile
 * @returns {Span}
 */
export function spanOf(pair, profile) {
  return pair.length ? { from: pair[0], to: pair[1] } : profile.whole;
}

/**
 * @param {Profile} profile
 * @returns {View}
 */
function firstView(profile) {
  return {
    event: (profile.events.find((event) => event.isMain) ?? profile.events.at(0))?.name ?? "",
    side: profile.base ? "change" : "after",
    span: [],
    range: [],
    threads: [],
    zoom: [],
    selected: [],
    search: "",
    table: "functions",
    sort: "",
    reversed: false,
    inverted: profile.isInverted,
    inlined: true,
    kernel: true,
  };
}

/**
 * Holds only what differs from the first view.
 * @param {View} view
 * @param {Profile} profile
 */
export function addressOf(view, profile) {
  const first = new Map(Object.entries(firstView(profile)));
  const changed = Object.entries(view)
    .filter(([key, value]) => String(value) !== String(first.get(key)))
    .map(([key, value]) => [key, Array.isArray(value) ? value.join("-") : String(value)]);
  return `#${new URLSearchParams(changed)}`;
}

/**
 * An address may be mistyped, or be that of another page: what makes no sense is passed over.
 * @param {string} address
 * @param {Profile} profile
 * @returns {View}
 */
export function viewAt(address, profile) {
  const given = new URLSearchParams(address.slice(1));
  const first = firstView(profile);
  /** @type {(key: string, limit: number) => number[]} */
  const numbers = (key, limit) => {
    const text = given.get(key) ?? "";
    const list = /^\d+(-\d+)*$/.test(text) ? text.split("-").map(Number) : [];
    return list.every((number) => number < limit) ? list : [];
  };
  /** @type {(key: string) => number[]} */
  const times = (key) => {
    const pair = numbers(key, Number.MAX_SAFE_INTEGER);
    return pair.length === 2 && pair[0] < pair[1] ? pair : [];
  };
  /** @type {(key: "event" | "side" | "table", choices: string[]) => string} */
  const choice = (key, choices) => choices.find((value) => value === given.get(key)) ?? first[key];
  /** @type {(key: "reversed" | "inverted" | "inlined" | "kernel") => boolean} */
  const flag = (key) => (given.has(key) ? given.get(key) === "true" : first[key]);
  return {
    event: choice("event", eventNames(profile)),
    side: choice("side", profile.base ? ["before", "after"] : []),
    span: times("span"),
    range: times("range"),
    threads: numbers("threads", profile.threads.length),
    zoom: numbers("zoom", profile.functions.length),
    selected: numbers("selected", profile.functions.length).slice(0, 1),
    search: given.get("search") ?? "",
    table: choice("table", profile.tracks.some((track) => track.hasEnds) ? ["waits"] : []),
    sort: given.get("sort") ?? "",
    reversed: flag("reversed"),
    inverted: flag("inverted"),
    inlined: flag("inlined"),
    kernel: flag("kernel"),
  };
}
