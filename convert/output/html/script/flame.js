// The flame graph's panel: pointing, zooming and walking by keyboard.

import { NO_FUNCTION } from "./call_tree.js";
import { byId, fillLegend, freshContext, handleKey, showTooltip } from "./dom.js";
import { layOutFlame, pathTo } from "./flame_layout.js";
import { ROW_HEIGHT, boxKind, boxName, flameLegend, paintFlame } from "./flame_paint.js";
import { baseName } from "./format.js";
import { lastResult } from "./scene.js";

/** @import { Box } from "./flame_layout.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Draw, Scene } from "./scene.js" */
/** @import { Change } from "./view.js" */

const NARROWEST_BOX = 1;

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function describeBox({ counts: { profile, measure, whole } }, box) {
  const lines = [boxName(profile, box), measure.describe(box.weight, whole)];
  const binary = box.func === NO_FUNCTION ? "" : profile.functions[box.func].binary;
  const prefix = boxKind(profile, box) === "inlined" ? "inlined, in" : "in";
  return binary ? [...lines, `${prefix} ${baseName(binary)}`] : lines;
}

/** @param {Scene} scene */
function matchedText({ counts, matches }) {
  if (!matches) return "";
  const keys = counts.liveFunctions.map((func) => (matches[func] ? 0 : NO_FUNCTION));
  const rows = counts.rowsOf(counts.live, keys, 1);
  if (!rows.length) return "No match";
  return `Matched: ${counts.measure.describe(rows[0].total, counts.whole)}`;
}

/**
 * @param {Profile} profile
 * @param {Change} change
 * @returns {Draw}
 */
export function flamePanel(profile, change) {
  const scroller = byId("flame-scroller");
  const canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  const lastLayout = lastResult();
  const lastZoom = lastResult();
  /** @type {Scene} */
  let scene;
  /** @type {{rows: Box[][], zoomed: Box}} */
  let graph;
  /** @type {Box} */
  let cursor;

  function paint() {
    const { clientHeight: height, scrollTop: top } = scroller;
    const width = canvas.clientWidth;
    canvas.style.height = `${height}px`;
    const shown = { ...graph, cursor: scroller.matches(":focus-visible") ? cursor : null };
    paintFlame(freshContext(canvas, width, height), scene, shown, { width, height, top });
  }

  /** @param {MouseEvent} pointer */
  function boxAt(pointer) {
    const { left, top, width } = canvas.getBoundingClientRect();
    const x = (pointer.clientX - left) / width;
    const row = graph.rows[Math.floor((pointer.clientY - top + scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.left && x < box.left + box.width);
  }

  /** @param {Box | undefined} box */
  function choose(box) {
    if (!box) return;
    const isFunction = boxKind(profile, box) !== "process";
    change({ zoom: pathTo(box), selected: isFunction ? [box.func] : [] });
  }

  /** @param {Box | null | undefined} box */
  function moveCursor(box) {
    cursor = box ?? cursor;
    const top = cursor.depth * ROW_HEIGHT;
    const least = top + ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(top, Math.max(least, scroller.scrollTop));
    byId("flame-status").textContent = describeBox(scene, cursor).join("\n");
    paint();
  }

  /** @param {number} step */
  function neighbour(step) {
    const row = graph.rows[cursor.depth];
    return row[row.indexOf(cursor) + step];
  }

  canvas.onmousemove = (pointer) => {
    const box = boxAt(pointer);
    canvas.style.cursor = box ? "pointer" : "";
    showTooltip(pointer, box ? describeBox(scene, box) : []);
  };
  canvas.onmouseleave = (pointer) => showTooltip(pointer, []);
  canvas.onclick = (pointer) => {
    showTooltip(pointer, []);
    choose(boxAt(pointer));
  };
  scroller.onscroll = scroller.onblur = paint;
  scroller.onfocus = () => scroller.matches(":focus-visible") && moveCursor(cursor);
  scroller.onkeydown = (event) =>
    handleKey(event, {
      ArrowUp: () => moveCursor(cursor.parent),
      ArrowDown: () =>
        moveCursor(graph.rows[cursor.depth + 1]?.find((box) => box.parent === cursor)),
      ArrowLeft: () => moveCursor(neighbour(-1)),
      ArrowRight: () => moveCursor(neighbour(1)),
      Enter: () => choose(cursor),
      Escape: () => change({ zoom: [] }),
    });
  byId("unzoom").onclick = () => change({ zoom: [] });

  return (next) => {
    scene = next;
    const { view, counts } = scene;
    const { measure, whole } = counts;
    const isEmpty = !whole.samples && !whole.otherSamples;
    byId("totals").textContent = isEmpty ? `No ${measure.noun}s` : measure.weightText(whole);
    byId("matched").textContent = matchedText(scene);
    byId("matched").hidden = !scene.matches;
    const width = canvas.clientWidth;
    lastLayout([whole, view.inverted, String(view.zoom), width], () => {
      const leastWidth = NARROWEST_BOX / width;
      graph = layOutFlame(counts, { isInverted: view.inverted, zoom: view.zoom, leastWidth });
      cursor = graph.zoomed;
      byId("flame-sheet").style.height = `${graph.rows.length * ROW_HEIGHT}px`;
    });
    byId("unzoom").hidden = !graph.zoomed.parent;
    fillLegend(byId("flame-legend"), flameLegend(scene, graph.rows));
    // What was zoomed to comes into view, with a few of its callers.
    lastZoom([String(view.zoom), view.inverted], () => {
      scroller.scrollTop = (graph.zoomed.depth - 3) * ROW_HEIGHT;
    });
    paint();
  };
}
