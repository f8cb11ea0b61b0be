// Zoom, search, and fitting the window. Names are only ever read and written as text.

/** @param {string} id */
const byId = (id) => /** @type {SVGGElement} */ (document.querySelector(`#${id}`));
const svg = document.documentElement;
const margin = Number(byId("script").dataset.margin);
const bothEnds = Number(byId("script").dataset.bothEnds);
const characterWidth = Number(byId("script").dataset.characterWidth);

const boxes = [...byId("frames").querySelectorAll("g")].map((node) => {
  const [start, width] = String(node.dataset.span).split(" ").map(Number);
  const tip = node.querySelector("title")?.textContent ?? "";
  const rect = /** @type {SVGRectElement} */ (node.querySelector("rect"));
  const name = tip.slice(0, tip.lastIndexOf(" ("));
  return { node, rect, tip, name, start, width, y: Number(rect.getAttribute("y")) };
});
/** @typedef {(typeof boxes)[number]} Box */

const wholeTitle = byId("title").textContent ?? "";
let room = 0;
let zoomed = boxes.at(0);

/**
 * @param {string} name
 * @param {number} columns
 */
function shorten(name, columns) {
  if (name.length <= columns) return name;
  if (columns < bothEnds) return name.slice(0, columns - 1) + "\u2026";
  const kept = columns - 3;
  const lastPart = name.length - name.lastIndexOf("/");
  const head = lastPart + (kept >> 2) < kept ? kept - lastPart : kept >> 1;
  return name.slice(0, head) + "..." + name.slice(name.length - (kept - head));
}

/**
 * @param {Box} box
 * @param {number} x
 * @param {number} width
 */
function place(box, x, width) {
  box.rect.setAttribute("x", x.toFixed(2));
  box.rect.setAttribute("width", width.toFixed(2));
  box.node.querySelector("text")?.remove();
  const columns = Math.floor((width - 6) / characterWidth);
  if (columns < 4) return;
  const text = document.createElementNS(box.node.namespaceURI, "text");
  text.setAttribute("x", (x + 3).toFixed(2));
  text.setAttribute("y", String(box.y + 12));
  text.textContent = shorten(box.name, columns);
  box.node.append(text);
}

/** @param {Box | undefined} target */
function zoom(target) {
  if (!target) return;
  zoomed = target;
  for (const box of boxes) {
    const from = Math.max(box.start, target.start);
    const to = Math.min(box.start + box.width, target.start + target.width);
    box.node.style.display = to > from ? "" : "none";
    box.node.classList.toggle("caller", box.y < target.y);
    const scale = room / target.width;
    if (to > from) place(box, margin + (from - target.start) * scale, (to - from) * scale);
  }
  byId("unzoom").setAttribute("display", target === boxes[0] ? "none" : "inline");
}

/**
 * Plain text comes first, so that "[truncated]" and "operator()" find themselves.
 * @param {string} term
 * @returns {(name: string) => boolean}
 */
function matcher(term) {
  /** @param {string} name */
  const holdsTerm = (name) => name.includes(term);
  if (boxes.some((box) => holdsTerm(box.name))) return holdsTerm;
  try {
    const pattern = new RegExp(term);
    return (name) => pattern.test(name);
  } catch {
    return holdsTerm;
  }
}

/** @param {string} term */
function search(term) {
  const isWanted = matcher(term);
  const matches = [];
  for (const box of boxes) {
    const hit = term !== "" && box !== boxes[0] && isWanted(box.name);
    box.node.classList.toggle("match", hit);
    if (hit) matches.push(box);
  }
  let covered = 0;
  let end = 0;
  for (const box of matches.sort((a, b) => a.start - b.start)) {
    covered += Math.max(0, box.start + box.width - Math.max(end, box.start));
    end = Math.max(end, box.start + box.width);
  }
  const bound = byId("frames").dataset.pruned === "1" ? "at least " : "";
  const share = covered && (100 * covered) / boxes[0].width;
  byId("matched").textContent = term ? `Matched: ${bound}${share.toFixed(2)}%` : "";
}

function fitWindow() {
  svg.removeAttribute("viewBox");
  room = svg.getBoundingClientRect().width - 2 * margin;
  for (const id of ["search", "unzoom", "matched"]) {
    byId(id).setAttribute("x", String(margin + room));
  }
  // The title's letters are a third larger, and it leaves room for "Search".
  const columns = Math.floor((room / characterWidth - "Search ".length) * 0.75);
  byId("title").textContent = shorten(wholeTitle, Math.max(columns, 1));
  zoom(zoomed);
}

const ask = () => search(prompt("Search for a name or a regular expression:") ?? "");

for (const box of boxes) {
  box.node.addEventListener("click", () => zoom(box));
  box.node.addEventListener("mouseover", () => {
    byId("details").textContent = shorten(box.tip, Math.floor(room / characterWidth));
  });
}
byId("search").addEventListener("click", ask);
byId("unzoom").addEventListener("click", () => zoom(boxes.at(0)));
window.addEventListener("resize", fitWindow);
window.addEventListener("scroll", () => {
  byId("header").setAttribute("transform", `translate(0 ${Math.max(scrollY, 0)})`);
});
window.addEventListener("keydown", (event) => {
  if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    ask();
  } else if (event.key === "Escape") {
    search("");
    zoom(boxes.at(0));
  }
});
fitWindow();
search(new URLSearchParams(location.search).get("s") ?? "");
