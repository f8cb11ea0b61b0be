// Makes and finds elements. Strings only ever become text nodes, so no name can be markup.

/** @typedef {Node | string} Content */

export const darkTheme = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * Fills a group with buttons of which one is pressed, and returns what shows which.
 * @param {HTMLElement} group
 * @param {{value: string, label: string, hint?: string}[]} choices
 * @param {(value: string) => void} choose
 * @returns {(value: string) => void}
 */
export function makeSwitch(group, choices, choose) {
  const buttons = choices.map(({ value, label, hint }) =>
    Object.assign(element("button", "", label), {
      value,
      title: hint ?? "",
      onclick: () => choose(value),
    }),
  );
  group.replaceChildren(...buttons);
  return (value) => {
    for (const button of buttons) button.ariaPressed = String(button.value === value);
  };
}

/**
 * @param {HTMLElement} legend
 * @param {string[][]} items Each a colour and what it means.
 */
export function fillLegend(legend, items) {
  const keys = items.map(([colour, meaning]) => {
    const swatch = element("i", "");
    swatch.style.background = colour;
    return element("span", "", swatch, meaning);
  });
  legend.replaceChildren(...keys);
}

/** @param {string} name One of the style sheet's variables. */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * Clears a canvas, and gives a context that draws sharply in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * @param {MouseEvent} pointer
 * @param {string[]} lines None to hide it.
 */
export function showTooltip(pointer, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines.length;
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line)));
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const below = pointer.clientY + 18;
  tooltip.style.left = `${Math.max(4, Math.min(pointer.clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${below + height < innerHeight ? below : pointer.clientY - height - 10}px`;
}

/**
 * Runs the action for a key, if it has one, in place of what the browser would do.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} actions
 */
export function handleKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}
