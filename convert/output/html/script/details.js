// One function's hot lines, callers and callees.

import { NO_FUNCTION } from "./call_tree.js";
import { element } from "./dom.js";
import { baseName, briefName, fullName } from "./format.js";
import { byWeight } from "./functions.js";
import { amountColumn, functionColumn, makeTable, textCell, weightColumn } from "./table.js";

/** @import { Counts } from "./counts.js" */
/** @import { Change } from "./view.js" */

const LINES_SHOWN = 5;
const CALLS_SHOWN = 8;

/**
 * @param {Counts} counts
 * @param {Int32Array} frames Of one function.
 */
function lineRows(counts, frames) {
  const { places, frames: tree } = counts.profile;
  // A line that was inlined into several functions has several places, and is one row.
  /** @type {Map<number, number>} */
  const keys = new Map();
  /** @type {number[]} */
  const placeOfKey = [];
  const frameKeys = frames.map((frame) => {
    const place = tree.place[frame];
    if (places.file[place] < 0) return NO_FUNCTION;
    const line = places.line[place] * counts.profile.files.length + places.file[place];
    const key = keys.get(line) ?? keys.size;
    keys.set(line, key);
    placeOfKey[key] = place;
    return key;
  });
  return counts
    .rowsOf(frames, frameKeys, keys.size)
    .map((row) => ({ ...row, key: placeOfKey[row.key] }));
}

/**
 * @param {Counts} counts
 * @param {Int32Array} frames Of one function.
 */
function lineTable(counts, frames) {
  const { places, files, sources } = counts.profile;
  /** @param {number} place */
  const sourceOf = (place) => sources.find(({ file }) => file === places.file[place]);
  const rows = lineRows(counts, frames).sort(byWeight(counts.measure, "total"));
  if (!rows.length) return [];
  const table = makeTable({
    columns: [
      weightColumn(counts, "Self", "self"),
      weightColumn(counts, "Total", "total"),
      {
        heading: "Line",
        className: "text",
        cell({ key }) {
          const [file, line] = [files[places.file[key]], places.line[key]];
          return textCell("place", `${baseName(file)}:${line}`, `${file}:${line}`);
        },
      },
      {
        heading: "",
        className: "wide",
        cell: ({ key }) => textCell("wide", sourceOf(key)?.lines[places.line[key]] ?? ""),
      },
    ],
    items: rows,
    shown: LINES_SHOWN,
  });
  table.id = "lines";
  const problems = new Set(rows.flatMap(({ key }) => sourceOf(key)?.doubt || []));
  return [table, ...[...problems].map((problem) => element("p", "faint", problem))];
}

/**
 * @param {Counts} counts
 * @param {"Callers" | "Callees"} heading
 * @param {Int32Array} frames
 * @param {(frame: number) => number} functionOf
 * @param {Change} change
 */
function callTable(counts, heading, frames, functionOf, change) {
  const { profile, measure } = counts;
  const rows = counts
    .rowsOf(frames, frames.map(functionOf), profile.functions.length)
    .filter(({ key }) => profile.functions[key].kind !== "process")
    .sort(byWeight(measure, "total"));
  const table = makeTable({
    columns: [
      functionColumn(profile, heading),
      ...(measure.isComparison ? [] : [amountColumn(counts, "total")]),
      weightColumn(counts, "Total", "total"),
    ],
    items: rows,
    shown: CALLS_SHOWN,
    choose: (row) => change({ selected: [row.key] }),
  });
  table.id = heading.toLowerCase();
  if (!rows.length) table.append(element("p", "empty", "None"));
  return table;
}

/**
 * @param {Counts} counts
 * @param {number} func
 * @param {Change} change
 */
export function functionDetails(counts, func, change) {
  const { profile, measure, whole, tree } = counts;
  const { binary } = profile.functions[func];
  const heading = element("h2", "", briefName(profile.functions[func]));
  heading.title = fullName(profile.functions[func]);
  heading.append(Object.assign(element("small", "faint", baseName(binary)), { title: binary }));
  const row = counts.functions.find(({ key }) => key === func);
  if (!row)
    return [heading, element("p", "faint", `It has no ${measure.noun}s in this selection.`)];
  const { own, called } = counts.framesAround(func);
  // As with --callers, a function's calls to itself are left out.
  /** @type {(frame: number) => number} */
  const other = (frame) => (tree.func[frame] === func ? NO_FUNCTION : tree.func[frame]);
  const callers = callTable(counts, "Callers", own, (frame) => other(tree.caller[frame]), change);
  const callees = callTable(counts, "Callees", called, other, change);
  const self = `Self ${measure.describe(row.self, whole)}`;
  const total = `Total ${measure.describe(row.total, whole)}`;
  return [
    heading,
    element("p", "faint weights", element("span", "", self), element("span", "", total)),
    // The lines of the base may have moved since, so they are neither compared nor shown.
    ...(measure.hasTimeline ? lineTable(counts, own) : []),
    element("div", "calls", callers, callees),
  ];
}
