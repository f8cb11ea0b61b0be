// Turns counts into a flame graph's boxes. Only those that are wide enough to see are made.

import { NO_FUNCTION } from "./call_tree.js";
import { addWeight, hasSamples } from "./counts.js";

/** @import { Counts } from "./counts.js" */
/** @import { Weight } from "./measure.js" */

/**
 * @typedef {object} Box One function, reached by one path of functions.
 * @property {number} func
 * @property {number} frame One of the frames that it stands for.
 * @property {Weight} weight
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} left From 0 to 1, as is the width.
 * @property {number} width
 *
 * @typedef {object} Members The frames that a box stands for.
 * @property {number[]} frames
 * @property {number[]} leaves When inverted: for each frame, the leaf whose weight it carries.
 *
 * @typedef {{func: number, weight: Weight, members: Members}} Branch
 */

class Brancher {
  /**
   * @param {Counts} counts
   * @param {boolean} isInverted
   */
  constructor(counts, isInverted) {
    this.counts = counts;
    this.isInverted = isInverted;
    const count = counts.profile.functions.length;
    // By function; all zeros between calls.
    this.sums = new Float64Array(count * counts.stride);
    this.slots = new Int32Array(count);
  }

  /**
   * Visits the frames of the next row, each with the frame whose weight it has.
   * @param {Members} members
   * @param {(frame: number, source: number) => void} visit
   */
  eachNext({ frames, leaves }, visit) {
    const { counts } = this;
    const { caller, end } = counts.tree;
    if (!this.isInverted) {
      for (const parent of frames) {
        for (let frame = parent + 1; frame < end[parent]; frame = counts.tree.after(frame)) {
          if (hasSamples(counts.stride, counts.total, frame)) visit(frame, frame);
        }
      }
    } else if (frames[0] === 0) {
      for (const leaf of counts.live)
        if (hasSamples(counts.stride, counts.self, leaf)) visit(leaf, leaf);
    } else {
      for (let i = 0; i < frames.length; i++) {
        if (caller[frames[i]]) visit(caller[frames[i]], leaves[i]);
      }
    }
  }

  /**
   * The boxes of the next row that are wanted, widest first.
   * @param {Members} members
   * @param {(branch: Branch) => boolean} isWanted
   */
  branches(members, isWanted) {
    const { counts, sums, slots, isInverted } = this;
    const { func } = counts.tree;
    const weights = isInverted ? counts.self : counts.total;
    /** @type {number[]} */
    const found = [];
    this.eachNext(members, (frame, source) => {
      if (!hasSamples(counts.stride, sums, func[frame])) found.push(func[frame]);
      addWeight(counts.stride, sums, func[frame], weights, source);
    });
    /** @type {Branch[]} */
    const wanted = [];
    for (const key of found) {
      const weight = counts.weightAt(sums, key);
      const branch = { func: key, weight, members: { frames: [], leaves: [] } };
      if (isWanted(branch)) slots[key] = wanted.push(branch);
      sums.fill(0, key * counts.stride, (key + 1) * counts.stride);
    }
    if (!wanted.length) return wanted;
    this.eachNext(members, (frame, source) => {
      const slot = slots[func[frame]];
      if (!slot) return;
      wanted[slot - 1].members.frames.push(frame);
      if (isInverted) wanted[slot - 1].members.leaves.push(source);
    });
    for (const branch of wanted) slots[branch.func] = 0;
    const { measure } = counts;
    return wanted.sort(
      (a, b) => measure.width(b.weight) - measure.width(a.weight) || a.func - b.func,
    );
  }
}

/**
 * The boxes by row, from left to right. A zoom is followed as far as it has samples.
 * @param {Counts} counts
 * @param {{isInverted: boolean, zoom: number[], leastWidth: number}} how
 * @returns {{rows: Box[][], zoomed: Box}}
 */
export function layOutFlame(counts, { isInverted, zoom, leastWidth }) {
  const { measure, whole } = counts;
  const brancher = new Brancher(counts, isInverted);
  /** @type {(parent: Box, branch: Branch, left: number, width: number) => Box} */
  const boxOf = (parent, { func, weight, members }, left, width) => {
    const depth = parent.depth + 1;
    return { func, frame: members.frames[0], weight, parent, depth, left, width };
  };
  /** @type {Box} */
  let zoomed = {
    func: NO_FUNCTION,
    frame: 0,
    weight: whole,
    parent: null,
    depth: 0,
    left: 0,
    width: 1,
  };
  /** @type {Members} */
  let members = { frames: [0], leaves: [] };
  const rows = [[zoomed]];
  for (const func of zoom) {
    const branch = brancher.branches(members, (candidate) => candidate.func === func).at(0);
    if (!branch) break;
    zoomed = boxOf(zoomed, branch, 0, 1);
    members = branch.members;
    rows.push([zoomed]);
  }
  const full = measure.width(zoomed.weight);
  /** @type {(branch: Branch) => number} */
  const widthOf = (branch) => measure.width(branch.weight) / full;
  for (let row = [{ box: zoomed, members }]; ;) {
    row = row.flatMap((parent) => {
      let { left } = parent.box;
      const visible = brancher.branches(parent.members, (branch) => widthOf(branch) >= leastWidth);
      return visible.map((branch) => {
        const box = boxOf(parent.box, branch, left, widthOf(branch));
        left += box.width;
        return { box, members: branch.members };
      });
    });
    if (!row.length) return { rows, zoomed };
    rows.push(row.map(({ box }) => box));
  }
}

/**
 * The zoom that leads to a box.
 * @param {Box} box
 */
export function pathTo(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.func);
  return path.reverse();
}
