// Draws a flame graph's boxes.

import { NO_FUNCTION } from "./call_tree.js";
import { darkTheme, themeValue } from "./dom.js";
import { briefName, fullName } from "./format.js";

/** @import { Box } from "./flame_layout.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Scene } from "./scene.js" */

export const ROW_HEIGHT = 18;
const LABEL_MARGIN = 4;
const LABEL_COLOUR = "#15181d";
const SHORTEST_LABEL = 4;

/** Hue, saturation, and lightness in the light and the dark theme. */
const PALETTE = {
  user: [28, 92, 74, 62],
  inlined: [42, 88, 79, 68],
  kernel: [262, 70, 84, 73],
  jit: [125, 50, 76, 60],
  process: [220, 14, 87, 62],
  mark: [342, 80, 82, 70],
  blocked: [213, 70, 83, 68],
};

/**
 * @param {keyof typeof PALETTE} kind
 * @param {number} shade From -1 to 1, so that neighbours differ.
 */
function kindColour(kind, shade = 0) {
  const [hue, saturation, light, dark] = PALETTE[kind];
  const [chroma, lightness] = darkTheme.matches ? [0.7 * saturation, dark] : [saturation, light];
  return `hsl(${hue + 6 * shade} ${chroma}% ${lightness + 2 * shade}%)`;
}

/** @param {number} change From -1, for code that is gone, to 1, for new code. */
function changeColour(change) {
  const hue = change > 0 ? 4 : 215;
  const depth = Math.abs(change);
  return darkTheme.matches
    ? `hsl(${hue} ${45 + 35 * depth}% ${72 - 8 * depth}%)`
    : `hsl(${hue} 88% ${89 - 20 * depth}%)`;
}

/** @param {string} name */
function shadeOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  return hash / 504 - 1;
}

/**
 * @param {Profile} profile
 * @param {Box} box
 */
export function boxName(profile, box) {
  return box.func === NO_FUNCTION ? "all" : fullName(profile.functions[box.func]);
}

/**
 * @param {Profile} profile
 * @param {Box} box
 */
export function boxKind({ functions, places, frames }, box) {
  if (box.func === NO_FUNCTION) return "process";
  const { kind } = functions[box.func];
  return kind === "user" && places.isInlined[frames.place[box.frame]] ? "inlined" : kind;
}

/**
 * @param {Scene} scene
 * @param {Box} box
 */
function boxColour({ counts: { profile, measure } }, box) {
  if (!measure.isComparison) {
    const kind = boxKind(profile, box);
    return kindColour(kind, kind === "process" ? 0 : shadeOf(boxName(profile, box)));
  }
  if (measure.isNoise(box.weight)) return kindColour("process");
  const larger = Math.max(measure.size(box.weight), measure.otherSize(box.weight));
  return changeColour(measure.growth(box.weight) / larger);
}

/**
 * @param {Scene} scene
 * @param {Box[][]} rows
 */
export function flameLegend({ counts: { profile, measure } }, rows) {
  if (measure.isComparison) {
    return [
      [changeColour(0.8), "grew"],
      [changeColour(-0.8), "shrank"],
      [kindColour("process"), "within noise"],
    ];
  }
  const shown = new Set(rows.flat().map((box) => boxKind(profile, box)));
  const kinds = /** @type {const} */ (["user", "inlined", "kernel", "jit"]);
  const legend = kinds
    .filter((kind) => shown.has(kind))
    .map((kind) => [kindColour(kind), kind === "jit" ? "JIT or interpreted" : kind]);
  return measure.splitsBlocked ? [...legend, [kindColour("blocked"), "blocked"]] : legend;
}

/**
 * Drops the outer scopes of a name before it cuts the end off.
 * @param {string} name
 * @param {number} columns
 */
function fitLabel(name, columns) {
  let label = name;
  for (let scope; label.length > columns && (scope = /^…?\w+(<…>)?::/.exec(label));) {
    label = `…${label.slice(scope[0].length)}`;
  }
  return label.length > columns
    ? `${label
        .replace(/^…/, "")
        .slice(0, columns - 1)
        .replace(/…$/, "")}…`
    : label;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scene} scene
 * @param {{rows: Box[][], zoomed: Box, cursor: Box | null}} graph
 * @param {{width: number, height: number, top: number}} pane The part that is scrolled into view.
 */
export function paintFlame(context, scene, { rows, zoomed, cursor }, pane) {
  const { profile, measure } = scene.counts;
  const textColour = themeValue("--text");
  const cursorColour = themeValue("--accent");
  context.font = `11px ${themeValue("--code")}`;
  context.textBaseline = "middle";
  const columnWidth = context.measureText("m").width;
  const inView = rows.slice(
    Math.max(0, Math.floor(pane.top / ROW_HEIGHT)),
    Math.ceil((pane.top + pane.height) / ROW_HEIGHT),
  );
  for (const box of inView.flat()) {
    const x = box.left * pane.width;
    const y = box.depth * ROW_HEIGHT - pane.top;
    const room = box.width * pane.width;
    const width = room > 2 ? room - 1 : room * 0.8;
    const isFaded = scene.matches ? !scene.matches[box.func] : box.depth < zoomed.depth;
    const blocked = measure.splitsBlocked
      ? (width * box.weight.otherPeriod) / box.weight.period
      : 0;
    context.globalAlpha = isFaded ? 0.3 : 1;
    context.fillStyle = boxColour(scene, box);
    context.fillRect(x, y, width - blocked, ROW_HEIGHT - 1);
    context.fillStyle = kindColour("blocked");
    context.fillRect(x + width - blocked, y, blocked, ROW_HEIGHT - 1);

    context.globalAlpha = isFaded ? 0.6 : 1;
    const textWidth = width - 2 * LABEL_MARGIN;
    const columns = Math.floor(textWidth / columnWidth);
    if (columns >= SHORTEST_LABEL) {
      const name = box.parent ? briefName(profile.functions[box.func]) : boxName(profile, box);
      const label = fitLabel(name, columns);
      context.fillStyle = isFaded ? textColour : LABEL_COLOUR;
      context.fillText(label, x + LABEL_MARGIN, y + ROW_HEIGHT / 2, textWidth);
    }
    if (box === cursor || (box.func === scene.view.selected[0] && width > 2)) {
      const line = box === cursor ? 2 : 1;
      context.globalAlpha = 1;
      context.lineWidth = line;
      context.strokeStyle = box === cursor ? cursorColour : textColour;
      context.strokeRect(x + line / 2, y + line / 2, width - line, ROW_HEIGHT - 1 - line);
    }
  }
}
