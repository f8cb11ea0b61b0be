// Tables of weights: their columns, and rows that can be chosen by pointer or keyboard.

import { element, handleKey } from "./dom.js";
import { briefName, countText, fullName, shareText } from "./format.js";

/** @import { Counts, Row } from "./counts.js" */
/** @import { Content } from "./dom.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @template Item
 * @typedef {object} Column
 * @property {Content} heading
 * @property {string} [className] Of the heading.
 * @property {(item: Item) => HTMLTableCellElement} cell
 */

/**
 * @template Item
 * @typedef {object} TableSpec
 * @property {Column<Item>[]} columns
 * @property {Item[]} items
 * @property {number} shown How many rows it starts with, and how many each "more" adds.
 * @property {(item: Item) => void} [choose]
 * @property {(item: Item) => boolean} [isChosen]
 */

/**
 * @param {string} className
 * @param {string} text
 * @param {string} [hint]
 */
export function textCell(className, text, hint = text) {
  return Object.assign(element("td", className, text), { title: hint });
}

/**
 * A share with a bar behind it; in a comparison, the change.
 * @param {Counts} counts
 * @param {string} heading
 * @param {"self" | "total"} part
 * @returns {Column<Row>}
 */
export function weightColumn({ measure, whole }, heading, part) {
  return {
    heading,
    cell(row) {
      const weight = row[part];
      const hint = measure.describe(weight, whole);
      if (!weight.samples && !weight.otherSamples) return textCell("faint", "·", hint);
      if (measure.isComparison) {
        const tone = measure.growth(weight) > 0 ? "grew" : "shrank";
        return textCell(measure.isNoise(weight) ? "faint" : tone, measure.growthText(weight), hint);
      }
      const cell = textCell("share", shareText(measure.size(weight), measure.size(whole)), hint);
      cell.style.setProperty("--part", `${(100 * measure.size(weight)) / measure.size(whole)}%`);
      return cell;
    },
  };
}

/**
 * The amount that goes with a weight column: time or samples; in a comparison, both sides.
 * @param {Counts} counts
 * @param {"self" | "total"} part
 * @returns {Column<Row>}
 */
export function amountColumn({ measure }, part) {
  return {
    heading: "",
    cell({ [part]: weight }) {
      if (!weight.samples && !weight.otherSamples) return textCell("", "");
      const cost = measure.costText(weight.period);
      const amount = measure.isComparison
        ? `${measure.costText(weight.otherPeriod)} → ${cost}`
        : measure.weighsSamples
          ? countText(weight.samples)
          : cost;
      return textCell("faint", amount, measure.weightText(weight));
    },
  };
}

/**
 * @param {Profile} profile
 * @param {string} heading
 * @returns {Column<Row>}
 */
export function functionColumn(profile, heading) {
  return {
    heading,
    className: "wide",
    cell({ key }) {
      // Where room is short the scopes give way, and not the function's own name.
      const name = briefName(profile.functions[key]);
      const scope = /^(?:\w+(?:<…>|<[\w:, ]*>)?::)*/.exec(name)?.[0] ?? "";
      const parts = [
        element("span", "scope", scope),
        element("span", "", name.slice(scope.length)),
      ];
      const cell = element("td", "wide", element("div", "name", ...parts));
      return Object.assign(cell, { title: fullName(profile.functions[key]) });
    },
  };
}

/**
 * A table is one stop for Tab, and the arrows move among its rows.
 * @template Item
 * @param {TableSpec<Item>} spec
 * @param {Item} item
 */
function makeRow({ columns, choose, isChosen }, item) {
  const row = element("tr", "", ...columns.map((column) => column.cell(item)));
  if (!choose) return row;
  /** @type {(other: Element | null) => void} */
  const moveTo = (other) => /** @type {HTMLElement | null} */ (other)?.focus();
  row.tabIndex = -1;
  if (isChosen?.(item)) row.ariaCurrent = "true";
  row.onclick = () => choose(item);
  row.onkeydown = (event) =>
    handleKey(event, {
      ArrowUp: () => moveTo(row.previousElementSibling),
      ArrowDown: () => moveTo(row.nextElementSibling),
      Enter: () => choose(item),
    });
  return row;
}

/**
 * @template Item
 * @param {TableSpec<Item>} spec
 */
export function makeTable(spec) {
  const headings = spec.columns.map(({ heading, className }) =>
    element("th", className ?? "", heading),
  );
  const body = element("tbody", "");
  const more = element("button", "more");
  function addRows() {
    const next = spec.items.slice(body.rows.length, body.rows.length + spec.shown);
    body.append(...next.map((item) => makeRow(spec, item)));
    more.textContent = `${countText(spec.items.length - body.rows.length)} more`;
    more.hidden = body.rows.length === spec.items.length;
  }
  more.onclick = addRows;
  addRows();
  if (spec.choose && body.rows.length) body.rows[0].tabIndex = 0;
  const head = element("thead", "", element("tr", "", ...headings));
  return element("div", "", element("table", "", head, body), more);
}

/**
 * Replaces a panel's contents. If the focus was there, it goes to what now has its place.
 * @param {HTMLElement} panel
 * @param {Content[]} contents
 */
export function refill(panel, contents) {
  const stops = () => [...panel.querySelectorAll("button:not([hidden]), tr[tabindex]")];
  const focused = stops().findIndex((stop) => stop === document.activeElement);
  panel.replaceChildren(...contents);
  if (focused < 0) return;
  const heir = /** @type {HTMLElement | undefined} */ (stops().at(focused) ?? stops().at(0));
  heir?.focus({ preventScroll: true });
}
