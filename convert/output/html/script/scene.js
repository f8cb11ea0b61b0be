// Works out what the panels draw for a view, redoing only what the last change touched.

import { CallTree } from "./call_tree.js";
import { Counts } from "./counts.js";
import { fullName } from "./format.js";
import { Measure } from "./measure.js";

/** @import { Profile } from "./profile.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {object} Scene
 * @property {View} view
 * @property {Counts} counts
 * @property {Uint8Array | null} matches By function, 1 if the search finds it; null without one.
 *
 * @typedef {(scene: Scene) => void} Draw
 */

/**
 * Gives a function that makes a value anew only when the inputs differ from the last ones.
 * @template Value
 * @returns {(inputs: unknown[], make: () => Value) => Value}
 */
export function lastResult() {
  /** @type {{inputs: unknown[], value: Value} | undefined} */
  let last;
  return (inputs, make) => {
    if (!last || last.inputs.some((input, i) => input !== inputs[i])) {
      last = { inputs, value: make() };
    }
    return last.value;
  };
}

/**
 * Plain text comes first, so that "[truncated]" and "operator()" find themselves.
 * @param {Profile} profile
 * @param {string} term
 */
function findFunctions(profile, term) {
  const names = profile.functions.map(fullName);
  const lowered = term.toLowerCase();
  const plain = Uint8Array.from(names, (name) => Number(name.toLowerCase().includes(lowered)));
  if (plain.includes(1)) return plain;
  try {
    const pattern = new RegExp(term, "i");
    return Uint8Array.from(names, (name) => Number(pattern.test(name)));
  } catch {
    return plain;
  }
}

/**
 * @param {Profile} profile
 * @returns {(view: View) => Scene}
 */
export function sceneMaker(profile) {
  /** @type {ReturnType<typeof lastResult<CallTree>>} */
  const lastTree = lastResult();
  /** @type {ReturnType<typeof lastResult<Counts>>} */
  const lastCounts = lastResult();
  /** @type {ReturnType<typeof lastResult<Uint8Array>>} */
  const lastMatches = lastResult();
  const lastSelection = lastResult();
  return (view) => {
    const { inlined, kernel, search } = view;
    const tree = lastTree([inlined, kernel], () => new CallTree(profile, inlined, kernel));
    const counts = lastCounts(
      [tree, view.event, view.side],
      () => new Counts(profile, tree, new Measure(profile, view)),
    );
    const selection = [counts, String(view.span), String(view.threads)];
    lastSelection(selection, () => counts.recount(view));
    const matches = search ? lastMatches([search], () => findFunctions(profile, search)) : null;
    return { view, counts, matches };
  };
}
