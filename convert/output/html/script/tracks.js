// The timeline's rows: when each thread ran and when it was blocked.

import { entriesIn } from "./counts.js";
import { byId, darkTheme, element, fillLegend, freshContext, themeValue } from "./dom.js";
import { briefName, countedText } from "./format.js";
import { BASE_THREAD } from "./profile.js";
import { lastResult } from "./scene.js";
import { clockOf, spanOf } from "./view.js";

/** @import { Profile, ProfileEvent, Span, Track } from "./profile.js" */
/** @import { Draw, Scene } from "./scene.js" */
/** @import { Change, View } from "./view.js" */

/**
 * @typedef {object} Lane
 * @property {number[]} threads None in the lane that sums the others.
 * @property {Track[]} tracks
 * @property {HTMLElement} row
 * @property {HTMLButtonElement} button
 * @property {HTMLCanvasElement} canvas
 *
 * @typedef {Record<"running" | "blocked" | "marked" | "markedWait", Float64Array>} Bins
 */

/** The idlest threads beyond this many share a lane. */
const MOST_LANES = 100;
const BIN_WIDTH = 2;
const LONGEST_LEGEND = 30;

/**
 * @param {string} name
 * @param {string} tid
 * @param {number[]} threads
 * @param {Track[]} tracks
 * @returns {Lane}
 */
function makeLane(name, tid, threads, tracks) {
  const button = element("button", "", element("span", "", name), element("small", "", tid));
  const canvas = element("canvas", "");
  return { threads, tracks, button, canvas, row: element("div", "track", button, canvas) };
}

/**
 * The busiest threads come first.
 * @param {Profile} profile
 */
function makeLanes(profile) {
  const main = profile.events.find((event) => event.isMain);
  const threads = profile.threads.map((thread, index) => ({
    ...thread,
    index,
    load: 0,
    tracks: /** @type {Track[]} */ ([]),
  }));
  for (const track of profile.tracks.filter(({ thread }) => thread !== BASE_THREAD)) {
    threads[track.thread].tracks.push(track);
    if (track.event === main?.id) threads[track.thread].load += track.count;
  }
  threads.sort((a, b) => b.load - a.load);
  const rest = threads.splice(MOST_LANES);
  const lanes = threads.map(({ name, process, pid, tid, index, tracks }) => {
    const lane = makeLane(name, String(tid ?? ""), [index], tracks);
    lane.button.title = `${name}, thread ${tid} of ${process} (${pid}). Ctrl or Shift adds it.`;
    return lane;
  });
  if (rest.length) {
    const indexes = rest.map(({ index }) => index);
    const tracks = rest.flatMap((thread) => thread.tracks);
    lanes.push(makeLane(countedText(rest.length, "other thread"), "", indexes, tracks));
  }
  return lanes.length > 1 ? [makeLane("All threads", "", [], []), ...lanes] : lanes;
}

/**
 * Spreads each entry over the time that it stands for.
 * @param {Float64Array} bins
 * @param {Track} track
 * @param {Span} range
 * @param {{tick: number, isTime: boolean, marks: Uint8Array | null}} how Only marked stacks count.
 */
function addToBins(bins, track, range, { tick, isTime, marks }) {
  const scale = bins.length / (range.to - range.from);
  const [first, last] = entriesIn(track, range);
  for (let i = first; i < Math.min(last + 1, track.count); i++) {
    if (marks && !marks[track.frame[i]]) continue;
    const period = track.period[i] || track.samples[i];
    const end = track.hasEnds ? track.to[i] : track.from[i] + tick;
    const start = track.hasEnds ? track.from[i] : end - Math.max(isTime ? period : 0, tick);
    const left = (start - range.from) * scale;
    const right = (end - range.from) * scale;
    const density = period / (end - start);
    for (let bin = Math.max(0, Math.floor(left)); bin < right && bin < bins.length; bin++) {
      bins[bin] += density * (Math.min(right, bin + 1) - Math.max(left, bin));
    }
  }
}

/** @param {Float64Array} bins */
function highestBin(bins) {
  return bins.reduce((highest, value) => Math.max(highest, value), 0);
}

/**
 * Running time rises from the floor and blocked time hangs from the ceiling.
 * @param {HTMLCanvasElement} canvas
 * @param {Bins} bins
 * @param {{width: number, height: number, full: number, colours: string[]}} look
 */
function paintLane(canvas, bins, { width, height, full, colours }) {
  const context = freshContext(canvas, width, height);
  const layers = [bins.blocked, bins.markedWait, bins.running, bins.marked];
  layers.forEach((values, layer) => {
    const hangs = layer < 2;
    const scale = height / (hangs ? Math.max(1, highestBin(bins.blocked)) : full);
    context.fillStyle = colours[layer];
    context.beginPath();
    values.forEach((value, bin) => {
      if (value <= 0) return;
      const size = Math.max(1, Math.min(height, value * scale));
      context.rect(bin * BIN_WIDTH, hangs ? 0 : height - size, BIN_WIDTH, size);
    });
    context.fill();
  });
}

/**
 * @param {Profile} profile
 * @param {Lane[]} lanes
 * @param {Scene} scene
 * @param {number} width
 */
function paintLanes(profile, lanes, { view, counts }, width) {
  const running = counts.measure.events.find((event) => !event.isWaits) ?? clockOf(profile);
  const blocked = profile.events.find((event) => event.isWaits);
  const selected = view.selected.at(0);
  const marks = selected === undefined ? null : counts.tree.stacksWith(selected);
  const count = Math.ceil(width / BIN_WIDTH);
  const shown = spanOf(view.range, profile);
  const range = {
    ...shown,
    to: shown.from + ((shown.to - shown.from) * count * BIN_WIDTH) / width,
  };
  /**
   * @param {Lane} lane
   * @param {ProfileEvent | undefined} event
   * @param {Uint8Array | null} only
   */
  const binsOf = (lane, event, only) => {
    const bins = new Float64Array(count);
    for (const track of lane.tracks) {
      if (track.event !== event?.id) continue;
      addToBins(bins, track, range, { tick: profile.tick, isTime: event.isTime, marks: only });
    }
    return bins;
  };
  const allBins = lanes.map((lane) => ({
    running: binsOf(lane, running, null),
    blocked: binsOf(lane, blocked, null),
    marked: binsOf(lane, marks ? running : undefined, marks),
    markedWait: binsOf(lane, marks ? blocked : undefined, marks),
  }));
  // A thread's lane is full when it runs all the time; for other events, at the highest rate.
  const full = running?.isTime ? 1 : Math.max(...allBins.map((bins) => highestBin(bins.running)));
  for (const bins of allBins.slice(1)) {
    bins.running.forEach((value, bin) => (allBins[0].running[bin] += value));
    bins.marked.forEach((value, bin) => (allBins[0].marked[bin] += value));
  }
  const colours = ["--blocked", "--marked-wait", "--running", "--marked"].map(themeValue);
  const height = lanes.at(0)?.canvas.clientHeight ?? 0;
  lanes.forEach((lane, i) => {
    const own = lane.threads.length === 1 ? full : Math.max(full, highestBin(allBins[i].running));
    paintLane(lane.canvas, allBins[i], { width, height, full: own, colours });
  });

  const legend = [];
  if (running) legend.push([colours[2], running.isTime ? "running" : running.name]);
  if (blocked) legend.push([colours[0], "blocked"]);
  if (selected !== undefined) {
    const name = briefName(profile.functions[selected]);
    const short = name.length > LONGEST_LEGEND ? `${name.slice(0, LONGEST_LEGEND)}…` : name;
    const both = `linear-gradient(${colours[1]} 50%, ${colours[3]} 0)`;
    legend.push([blocked ? both : colours[3], `in ${short}`]);
  }
  fillLegend(byId("timeline-legend"), legend);
}

/**
 * @param {View} view
 * @param {Lane} lane
 * @param {boolean} adds
 */
function threadsAfterClick(view, lane, adds) {
  const own = new Set(lane.threads);
  const others = view.threads.filter((thread) => !own.has(thread));
  const wasChosen = others.length < view.threads.length;
  if (adds && own.size) return wasChosen ? others : [...others, ...own];
  return wasChosen && !others.length ? [] : lane.threads;
}

/**
 * @param {Profile} profile
 * @param {Change} change
 * @returns {Draw}
 */
export function tracksPanel(profile, change) {
  const lanes = makeLanes(profile);
  byId("tracks").append(...lanes.map((lane) => lane.row));
  const lastPainting = lastResult();
  const lastChoice = lastResult();
  return (scene) => {
    const { view, counts } = scene;
    const width = byId("drag-area").clientWidth;
    if (!width) return;
    for (const lane of lanes) {
      const isChosen = view.threads.includes(lane.threads[0]);
      lane.button.ariaPressed = String(isChosen);
      lane.row.classList.toggle("unchosen", view.threads.length > 0 && !isChosen);
      lane.button.onclick = (click) => {
        const adds = click.ctrlKey || click.metaKey || click.shiftKey;
        change({ threads: threadsAfterClick(view, lane, adds) });
      };
    }
    lastChoice([String(view.threads)], () => {
      const last = lanes.find((lane) => lane.threads[0] === view.threads.at(-1));
      if (view.threads.length) last?.row.scrollIntoView({ block: "nearest" });
    });
    const look = [width, devicePixelRatio, darkTheme.matches];
    lastPainting([counts, String(view.range), String(view.selected), ...look], () =>
      paintLanes(profile, lanes, scene, width),
    );
  };
}
