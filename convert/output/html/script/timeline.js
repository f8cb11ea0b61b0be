// The time axis, and choosing a span on it by pointer or keyboard.

import { byId, element, handleKey } from "./dom.js";
import { durationText, secondsText } from "./format.js";
import { spanOf } from "./view.js";

/** @import { Profile, Span } from "./profile.js" */
/** @import { Draw } from "./scene.js" */
/** @import { Change, View } from "./view.js" */

const LABEL_WIDTH = 70;
/** A drag of fewer pixels is a click, which clears the span. */
const LEAST_DRAG = 3;
const KEY_STEPS = 20;

/**
 * @param {Span} range
 * @param {number} time
 */
function positionIn(range, time) {
  return (100 * (time - range.from)) / (range.to - range.from);
}

/**
 * @param {Span} range
 * @param {number} width
 */
function drawAxis(range, width) {
  const least = Math.max(1, ((range.to - range.from) * LABEL_WIDTH) / Math.max(width, 1));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const labels = [];
  for (let n = Math.ceil(range.from / step); n * step < range.to - least * 0.7; n++) {
    const label = element("span", "", `${secondsText(n * step)} s`);
    label.style.left = `${positionIn(range, n * step)}%`;
    labels.push(label);
  }
  byId("axis").replaceChildren(...labels);
}

/**
 * @param {View} view
 * @param {Profile} profile
 */
function drawSpan(view, profile) {
  const range = spanOf(view.range, profile);
  const { from, to } = spanOf(view.span, profile);
  const box = byId("chosen-span");
  box.hidden = !view.span.length;
  box.style.left = `${Math.min(100, Math.max(0, positionIn(range, from)))}%`;
  box.style.right = `${Math.min(100, Math.max(0, 100 - positionIn(range, to)))}%`;
  const option = element("code", "", `--time ${secondsText(from)},${secondsText(to)}`);
  option.title = "The same span for kprof-convert";
  const hint = "Drag to select a span, or click a thread";
  byId("span").replaceChildren(...(box.hidden ? [hint] : [`${durationText(to - from)} `, option]));
  byId("zoom-in").hidden = box.hidden || String(view.span) === String(view.range);
  byId("zoom-out").hidden = !view.range.length;
  byId("select-all").hidden = box.hidden && !view.threads.length;
}

/**
 * @param {Profile} profile
 * @param {Change} change
 * @returns {Draw}
 */
export function timelinePanel(profile, change) {
  const area = byId("drag-area");
  /** @type {View} */
  let view;
  /** @type {number | undefined} */
  let dragStart;

  /**
   * A round time, within a pixel. Samples have whole ticks, so a span cannot be finer.
   * @param {number} time
   */
  function snap(time) {
    const { from, to } = spanOf(view.range, profile);
    const pixel = (to - from) / area.clientWidth;
    const step = Math.max(profile.tick, 10 ** Math.floor(Math.log10(pixel)));
    return Math.min(to, Math.max(from, Math.round(time / step) * step));
  }

  /** @type {(a: number, b: number) => number[]} */
  const between = (a, b) => (a === b ? [] : [Math.min(a, b), Math.max(a, b)]);

  /** @type {(start: number, pointer: PointerEvent) => number[]} */
  function draggedSpan(start, pointer) {
    const { from, to } = spanOf(view.range, profile);
    const { left, width } = area.getBoundingClientRect();
    /** @type {(x: number) => number} */
    const timeAt = (x) => snap(from + ((to - from) * (x - left)) / width);
    const isDrag = Math.abs(pointer.clientX - start) >= LEAST_DRAG;
    return isDrag ? between(timeAt(start), timeAt(pointer.clientX)) : [];
  }

  /** @type {(direction: number, resizes: boolean) => void} */
  function nudge(direction, resizes) {
    const range = spanOf(view.range, profile);
    const step = Math.max(profile.tick, (range.to - range.from) / KEY_STEPS);
    if (!view.span.length) return change({ span: between(range.from, snap(range.from + step)) });
    const [from, to] = view.span;
    const shift = Math.min(range.to - to, Math.max(range.from - from, direction * step));
    const span = resizes
      ? [from, snap(to + direction * step)]
      : [from + shift, to + shift].map(snap);
    if (span[0] < span[1]) change({ span }, "amend");
  }

  area.onpointerdown = (pointer) => {
    if (pointer.button !== 0) return;
    dragStart = pointer.clientX;
    area.setPointerCapture(pointer.pointerId);
  };
  area.onpointermove = (pointer) => {
    if (dragStart !== undefined) change({ span: draggedSpan(dragStart, pointer) }, "preview");
  };
  area.onpointerup = (pointer) => {
    if (dragStart !== undefined) change({ span: draggedSpan(dragStart, pointer) });
    dragStart = undefined;
  };
  area.onpointercancel = () => {
    dragStart = undefined;
    change({});
  };
  area.onkeydown = (event) =>
    handleKey(event, {
      ArrowLeft: () => nudge(-1, event.shiftKey),
      ArrowRight: () => nudge(1, event.shiftKey),
      Enter: () => change({ range: view.span }),
      Escape: () => change(view.span.length ? { span: [] } : { range: [] }),
    });
  byId("zoom-in").onclick = () => change({ range: view.span });
  byId("zoom-out").onclick = () => change({ range: [] });
  byId("select-all").onclick = () => change({ span: [], threads: [] });

  return (scene) => {
    view = scene.view;
    byId("timeline").hidden = !scene.counts.measure.hasTimeline;
    drawAxis(spanOf(view.range, profile), area.clientWidth);
    drawSpan(view, profile);
  };
}
