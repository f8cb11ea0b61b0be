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
    /** The frames that have samples, in order, without the root. */
    this.live = this.room.subarray(0, 0);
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
   * @param {Float64Array} weights
   * @param {number} index
   */
  hasSamples(weights, index) {
    const at = index * this.stride;
    return weights[at] > 0 || (this.stride > OTHER_PAIR && weights[at + OTHER_PAIR] > 0);
  }

  /**
   * @param {Float64Array} sums
   * @param {number} sumIndex
   * @param {Float64Array} weights
   * @param {number} index
   */
  addWeight(sums, sumIndex, weights, index) {
    const to = sumIndex * this.stride;
    const from = index * this.stride;
    sums[to] += weights[from];
    sums[to + 1] += weights[from + 1];
    if (this.stride > OTHER_PAIR) {
      sums[to + OTHER_PAIR] += weights[from + OTHER_PAIR];
      sums[to + OTHER_PAIR + 1] += weights[from + OTHER_PAIR + 1];
    }
  }

  /**
   * @param {Track} track
   * @param {Span} span
   * @param {number} pair 0 or OTHER_PAIR.
   */
  addTrack(track, span, pair) {
    const { self, stride } = this;
    const { owner } = this.tree;
    const { from, to, frame, samples, period, hasEnds } = track;
    const [first, last] = entriesIn(track, span);
    for (let i = first; i < last; i++) {
      const at = owner[frame[i]] * stride + pair;
      self[at] += samples[i];
      self[at + 1] += hasEnds
        ? (period[i] / (to[i] - from[i])) *
          (Math.min(to[i], span.to) - Math.max(from[i], span.from))
        : period[i];
    }
  }

  /** @param {View} view */
  addSelection(view) {
    const { profile, measure } = this;
    const span = measure.hasTimeline ? spanOf(view.span, profile) : ALL_TIME;
    for (const track of profile.tracks) {
      const event = measure.events.find(({ id }) => id === track.event);
      if (!event) continue;
      const isBase = track.thread === BASE_THREAD;
      if (measure.isComparison) {
        this.addTrack(track, span, isBase ? OTHER_PAIR : 0);
      } else if (measure.showsBase ? isBase : !isBase && isChosenThread(view, track.thread)) {
        this.addTrack(track, span, 0);
        if (measure.splitsBlocked && event.isWaits) this.addTrack(track, span, OTHER_PAIR);
      }
    }
  }

  sumIntoCallers() {
    const { total, room } = this;
    const { caller } = this.tree;
    total.set(this.self);
    let first = room.length;
    for (let frame = room.length - 1; frame > 0; frame--) {
      if (!this.hasSamples(total, frame)) continue;
      this.addWeight(total, caller[frame], total, frame);
      room[--first] = frame;
    }
    this.live = room.subarray(first);
    this.whole = this.weightAt(total, 0);
  }

  /** @param {View} view */
  recount(view) {
    this.self.fill(0);
    this.addSelection(view);
    this.sumIntoCallers();
    const { functions } = this.profile;
    const { func } = this.tree;
    this.functions = this.rowsOf(this.live, functions.length, (frame) => func[frame]).filter(
      (row) => functions[row.key].kind !== "process",
    );
  }

  /**
   * Sums frames by a key. A sample counts once in a total, however often its stack has the key.
   * @param {Int32Array} frames In order.
   * @param {number} keyCount
   * @param {(frame: number) => number} keyOf NO_FUNCTION leaves the frame out.
   * @returns {Row[]}
   */
  rowsOf(frames, keyCount, keyOf) {
    const { end } = this.tree;
    const self = new Float64Array(keyCount * this.stride);
    const total = new Float64Array(self.length);
    const countedTo = new Int32Array(keyCount);
    const keys = [];
    for (let i = 0; i < frames.length; i++) {
      const frame = frames[i];
      const key = keyOf(frame);
      if (key === NO_FUNCTION) continue;
      this.addWeight(self, key, this.self, frame);
      if (frame < countedTo[key]) continue;
      if (!countedTo[key]) keys.push(key);
      this.addWeight(total, key, this.total, frame);
      countedTo[key] = end[frame];
    }
    return keys.map((key) => ({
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
    const { live } = this;
    const { func, caller } = this.tree;
    const own = [];
    const called = [];
    for (let i = 0; i < live.length; i++) {
      if (func[live[i]] === wanted) own.push(live[i]);
      if (func[caller[live[i]]] === wanted) called.push(live[i]);
    }
    return { own: new Int32Array(own), called: new Int32Array(called) };
  }
}
