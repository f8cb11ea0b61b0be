// Counts the selected samples by frame, and sums frames into rows. Every panel shows these counts.

import { NO_FUNCTION } from "./call_tree.js";
import { BASE_THREAD } from "./profile.js";
import { spanOf } from "./view.js";

/** @import { CallTree } from "./call_tree.js" */
/** @import { Measure, Weight } from "./measure.js" */
/** @import { Profile, Span, Track } from "./profile.js" */
/** @import { View } from "./view.js" */

/** @typedef {{key: number, self: Weight, total: Weight}} Row */

/** Where a weight's other pair lies in an array of weights. */
const OTHER_PAIR = 2;
const ADDS_TO_OWN = 1;
const ADDS_TO_OTHER = 2;
const ALL_TIME = { from: 0, to: Infinity };

/**
 * The index of the first value that is greater than `time`.
 * @param {Float64Array} sorted
 * @param {number} time
 */
function firstAfter(sorted, time) {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >> 1;
    if (sorted[middle] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The first entry in the span, and the one after the last. A wait may lie partly outside.
 * @param {Track} track
 * @param {Span} span
 */
export function entriesIn(track, { from, to }) {
  return [firstAfter(track.to, track.hasEnds ? from : from - 1), firstAfter(track.from, to - 1)];
}

/**
 * @param {View} view
 * @param {number} thread
 */
export function isChosenThread(view, thread) {
  return !view.threads.length || view.threads.includes(thread);
}

/**
 * @param {number} stride
 * @param {Float64Array} weights
 * @param {number} index
 */
export function hasSamples(stride, weights, index) {
  const at = index * stride;
  return weights[at] > 0 || (stride > OTHER_PAIR && weights[at + OTHER_PAIR] > 0);
}

/**
 * @param {number} stride
 * @param {Float64Array} sums
 * @param {number} sumIndex
 * @param {Float64Array} weights
 * @param {number} index
 */
export function addWeight(stride, sums, sumIndex, weights, index) {
  const to = sumIndex * stride;
  const from = index * stride;
  sums[to] += weights[from];
  sums[to + 1] += weights[from + 1];
  if (stride > OTHER_PAIR) {
    sums[to + OTHER_PAIR] += weights[from + OTHER_PAIR];
    sums[to + OTHER_PAIR + 1] += weights[from + OTHER_PAIR + 1];
  }
}

export class Counts {
  /**
   * @param {Profile} profile
   * @param {CallTree} tree
   * @param {Measure} measure
   */
  constructor(profile, tree, measure) {
    this.profile = profile;
    this.tree = tree;
    this.measure = measure;
    /** Weights lie side by side in arrays, each of this many numbers. */
    this.stride = measure.isComparison || measure.splitsBlocked ? 4 : 2;
    this.self = new Float64Array(tree.func.length * this.stride);
    this.total = new Float64Array(this.self.length);
    this.room = new Int32Array(tree.func.length);
    this.functionRoom = new Int32Array(tree.func.length);
    /** The frames that have samples, in order, without the root. */
    this.live = this.room.subarray(0, 0);
    this.liveFunctions = this.live;
    this.whole = this.weightAt(this.total, 0);
    /** @type {Row[]} */
    this.functions = [];
  }

  /**
   * @param {Float64Array} weights
   * @param {number} index
   * @returns {Weight}
   */
  weightAt(weights, index) {
    const at = index * this.stride;
    const hasOther = this.stride > OTHER_PAIR;
    return {
      samples: weights[at],
      period: weights[at + 1],
      otherSamples: hasOther ? weights[at + OTHER_PAIR] : 0,
      otherPeriod: hasOther ? weights[at + OTHER_PAIR + 1] : 0,
    };
  }

  /**
   * Which pairs of a weight a track adds to.
   * @param {Track} track
   * @param {View} view
   */
  roleOf(track, view) {
    const { measure } = this;
    const event = measure.events.find(({ id }) => id === track.event);
    const isBase = track.thread === BASE_THREAD;
    if (!event) return 0;
    if (measure.isComparison) return isBase ? ADDS_TO_OTHER : ADDS_TO_OWN;
    if (measure.showsBase ? !isBase : isBase || !isChosenThread(view, track.thread)) return 0;
    return measure.splitsBlocked && event.isWaits ? ADDS_TO_OWN | ADDS_TO_OTHER : ADDS_TO_OWN;
  }

  /** @param {View} view */
  addSelection(view) {
    const { profile, self, stride } = this;
    const { owner } = this.tree;
    const { from, to, frame, samples, period, track } = profile.byStack;
    const roles = Uint8Array.from(profile.tracks, (each) => this.roleOf(each, view));
    const span = this.measure.hasTimeline ? spanOf(view.span, profile) : ALL_TIME;
    const { from: start, to: stop } = span;
    for (let i = 0; i < track.length; i++) {
      const role = roles[track[i]];
      const length = to[i] - from[i];
      if (!role || from[i] >= stop || (length ? to[i] <= start : from[i] < start)) continue;
      const part = length
        ? (period[i] / length) * (Math.min(to[i], stop) - Math.max(from[i], start))
        : period[i];
      const at = owner[frame[i]] * stride;
      if (role & ADDS_TO_OWN) {
        self[at] += samples[i];
        self[at + 1] += part;
      }
      if (role & ADDS_TO_OTHER) {
        self[at + OTHER_PAIR] += samples[i];
        self[at + OTHER_PAIR + 1] += part;
      }
    }
  }

  sumIntoCallers() {
    const { total, room, functionRoom, stride } = this;
    const { caller, func } = this.tree;
    total.set(this.self);
    let first = room.length;
    for (let frame = room.length - 1; frame > 0; frame--) {
      if (!hasSamples(stride, total, frame)) continue;
      addWeight(stride, total, caller[frame], total, frame);
      room[--first] = frame;
      functionRoom[first] = func[frame];
    }
    this.live = room.subarray(first);
    this.liveFunctions = functionRoom.subarray(first);
    this.whole = this.weightAt(total, 0);
  }

  /** @param {View} view */
  recount(view) {
    this.self.fill(0);
    this.addSelection(view);
    this.sumIntoCallers();
    const { functions } = this.profile;
    this.functions = this.rowsOf(this.live, this.liveFunctions, functions.length).filter(
      (row) => functions[row.key].kind !== "process",
    );
  }

  /**
   * Sums frames by a key. A sample counts once in a total, however often its stack has the key.
   * @param {Int32Array} frames In order.
   * @param {Int32Array} keys One for each of them; NO_FUNCTION leaves it out.
   * @param {number} keyCount
   * @returns {Row[]}
   */
  rowsOf(frames, keys, keyCount) {
    const { stride, self: frameSelf, total: frameTotal } = this;
    const { end } = this.tree;
    const self = new Float64Array(keyCount * stride);
    const total = new Float64Array(self.length);
    const countedTo = new Int32Array(keyCount);
    const found = [];
    for (let i = 0; i < frames.length; i++) {
      const frame = frames[i];
      const key = keys[i];
      if (key === NO_FUNCTION) continue;
      if (hasSamples(stride, frameSelf, frame)) addWeight(stride, self, key, frameSelf, frame);
      if (frame < countedTo[key]) continue;
      if (!countedTo[key]) found.push(key);
      addWeight(stride, total, key, frameTotal, frame);
      countedTo[key] = end[frame];
    }
    return found.map((key) => ({
      key,
      self: this.weightAt(self, key),
      total: this.weightAt(total, key),
    }));
  }

  /**
   * The live frames of a function, and those that it calls.
   * @param {number} wanted
   */
  framesAround(wanted) {
    const { live, liveFunctions, stride, total, tree } = this;
    const own = [];
    const called = [];
    for (let i = liveFunctions.indexOf(wanted); i >= 0; i = liveFunctions.indexOf(wanted, i + 1)) {
      own.push(live[i]);
      for (let frame = live[i] + 1; frame < tree.end[live[i]]; frame = tree.after(frame)) {
        if (hasSamples(stride, total, frame)) called.push(frame);
      }
    }
    return { own: new Int32Array(own), called: new Int32Array(called).sort() };
  }
}
