// The table of functions, and how it is sorted.

import { element } from "./dom.js";
import { baseName } from "./format.js";
import { amountColumn, functionColumn, makeTable, textCell, weightColumn } from "./table.js";

/** @import { Counts, Row } from "./counts.js" */
/** @import { Measure } from "./measure.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Column } from "./table.js" */
/** @import { Change } from "./view.js" */

const FUNCTIONS_SHOWN = 40;

/**
 * The heaviest first; in a comparison, the largest change.
 * @param {Measure} measure
 * @param {"self" | "total"} part
 * @returns {(a: Row, b: Row) => number}
 */
export function byWeight(measure, part) {
  /** @type {(row: Row, which: "self" | "total") => number} */
  const rank = (row, which) =>
    measure.isComparison ? Math.abs(measure.growth(row[which])) : measure.size(row[which]);
  const second = part === "self" ? "total" : "self";
  return (a, b) => rank(b, part) - rank(a, part) || rank(b, second) - rank(a, second);
}

/**
 * @param {Counts} counts
 * @returns {Map<string, (a: Row, b: Row) => number>}
 */
function functionOrders({ profile: { functions }, measure }) {
  const bySelf = byWeight(measure, "self");
  /** @type {(field: "name" | "binary") => (a: Row, b: Row) => number} */
  const byText = (field) => (a, b) => {
    const [x, y] = [a, b].map(({ key }) => functions[key][field]);
    const [first, second] = field === "binary" ? [baseName(x), baseName(y)] : [x, y];
    return Number(first > second) - Number(first < second) || bySelf(a, b);
  };
  return new Map([
    ["self", bySelf],
    ["total", byWeight(measure, "total")],
    ["function", byText("name")],
    ["binary", byText("binary")],
  ]);
}

/**
 * The rows that the search leaves, in the chosen order.
 * @param {Scene} scene
 */
export function rankFunctions({ view, counts, matches }) {
  const orders = functionOrders(counts);
  // Every wait ends in the scheduler, so self time tells little there.
  const usual = counts.measure.hasWaits && view.kernel ? "total" : "self";
  const sort = orders.has(view.sort) ? view.sort : usual;
  const rows = counts.functions.filter((row) => !matches || matches[row.key]);
  rows.sort(orders.get(sort));
  return { sort, rows: view.reversed ? rows.reverse() : rows };
}

/**
 * @param {Scene} scene
 * @param {{sort: string, rows: Row[]}} ranking
 * @param {Change} change
 */
export function functionTable({ view, counts }, { sort, rows }, change) {
  const { profile } = counts;
  /** @type {(column: Column<Row>) => Column<Row>} */
  function sortable(column) {
    const key = String(column.heading).toLowerCase();
    const heading = element("button", "", column.heading);
    heading.value = key;
    heading.onclick = () => change({ sort: key, reversed: key === sort && !view.reversed });
    return { ...column, heading };
  }
  /** @type {(part: "self" | "total") => Column<Row>[]} */
  const amounts = (part) =>
    (sort === "total") === (part === "total") ? [amountColumn(counts, part)] : [];
  const table = makeTable({
    columns: [
      sortable(weightColumn(counts, "Self", "self")),
      ...amounts("self"),
      sortable(weightColumn(counts, "Total", "total")),
      ...amounts("total"),
      sortable(functionColumn(profile, "Function")),
      sortable({
        heading: "Binary",
        className: "text place",
        cell({ key }) {
          const { binary } = profile.functions[key];
          return textCell("place", baseName(binary), binary);
        },
      }),
    ],
    items: rows,
    shown: FUNCTIONS_SHOWN,
    choose: (row) => change({ selected: [row.key] }),
    isChosen: (row) => row.key === view.selected[0],
  });
  const descends = (sort === "self" || sort === "total") !== view.reversed;
  const sorted = table.querySelector(`th button[value="${sort}"]`)?.parentElement;
  sorted?.setAttribute("aria-sort", descends ? "descending" : "ascending");
  return table;
}
