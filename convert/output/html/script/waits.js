// The table of the longest waits in the selection.

import { entriesIn, isChosenThread } from "./counts.js";
import { baseName, briefName, durationText } from "./format.js";
import { makeTable, textCell } from "./table.js";
import { spanOf } from "./view.js";

/** @import { Counts } from "./counts.js" */
/** @import { ProfileFunction, Track } from "./profile.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Change } from "./view.js" */

/** @typedef {{track: Track, index: number, length: number}} Wait */

const WAITS_KEPT = 200;
const WAITS_SHOWN = 50;

/**
 * Not the kernel, a library or a mark.
 * @param {ProfileFunction} func
 */
export function isProgramCode({ kind, binary }) {
  return (kind === "user" || kind === "jit") && !baseName(binary).startsWith("lib");
}

/** @param {Scene} scene */
function longestWaits({ view, counts: { profile } }) {
  /** @type {Wait[]} */
  let waits = [];
  const longest = () => waits.sort((a, b) => b.length - a.length).slice(0, WAITS_KEPT);
  let shortest = 0;
  for (const track of profile.tracks) {
    if (!track.hasEnds || !isChosenThread(view, track.thread)) continue;
    const [first, last] = entriesIn(track, spanOf(view.span, profile));
    for (let index = first; index < last; index++) {
      // An entry of several waits is shorter than a tick, and says nothing of any one of them.
      if (track.samples[index] > 1 || track.period[index] <= shortest) continue;
      if (waits.push({ track, index, length: track.period[index] }) < 2 * WAITS_KEPT) continue;
      waits = longest();
      shortest = waits[WAITS_KEPT - 1].length;
    }
  }
  return longest();
}

/**
 * The functions on a wait's stack, from the call that a person would say blocked: where the program
 * entered a library, as at pthread_cond_wait.
 * @param {Counts} counts
 * @param {Wait} wait
 */
function waitStack({ profile: { functions, places, frames } }, { track, index }) {
  const stack = [];
  for (let frame = track.frame[index]; frame; frame = frames.parent[frame]) {
    const place = frames.place[frame];
    const id = places.func[place];
    if (!places.isInlined[place] && functions[id].kind !== "process")
      stack.push({ ...functions[id], id });
  }
  const own = stack.findIndex(isProgramCode);
  const user = stack.findIndex(({ kind }) => kind !== "kernel");
  return stack.slice(Math.max(0, user, own - 1));
}

/**
 * Choosing a wait selects its thread, its time, and the function that waited.
 * @param {Scene} scene
 * @param {Change} change
 */
export function waitTable(scene, change) {
  const { profile, measure } = scene.counts;
  /** @type {(wait: Wait) => number[]} */
  const spanAround = ({ track, index }) => [
    Math.floor(track.from[index] / profile.tick) * profile.tick,
    Math.ceil(track.to[index] / profile.tick) * profile.tick,
  ];
  return makeTable({
    columns: [
      { heading: "Blocked", cell: (wait) => textCell("", durationText(wait.length)) },
      {
        heading: "At",
        cell: ({ track, index }) => textCell("faint", `${(track.from[index] / 1e9).toFixed(3)} s`),
      },
      {
        heading: "Thread",
        className: "text",
        cell({ track }) {
          const { name, tid } = profile.threads[track.thread];
          return textCell("text", name, `${name} ${tid}`);
        },
      },
      {
        heading: "Stack",
        className: "wide",
        cell(wait) {
          const stack = waitStack(scene.counts, wait).map(briefName);
          return textCell("wide", stack.join(" ← "), stack.join("\n"));
        },
      },
    ],
    items: longestWaits(scene),
    shown: WAITS_SHOWN,
    choose(wait) {
      const waits = profile.events.find(({ id }) => id === wait.track.event);
      const event = measure.hasWaits ? scene.view.event : waits?.name;
      const waiter = waitStack(scene.counts, wait).find(isProgramCode);
      const selected = waiter ? [waiter.id] : [];
      change({
        event,
        selected,
        span: spanAround(wait),
        threads: [wait.track.thread],
        zoom: [],
        range: [],
      });
    },
    isChosen: (wait) => String(spanAround(wait)) === String(scene.view.span),
  });
}
