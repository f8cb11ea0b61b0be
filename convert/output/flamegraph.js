// Zoom and search. Names are only ever read and written as text.
const byId = id => document.getElementById(id);
const frames = [...byId("frames").children].map(node => {
  const [start, width] = node.dataset.span.split(" ").map(Number);
  const tip = node.querySelector("title").textContent;
  const rect = node.querySelector("rect");
  const name = tip.slice(0, tip.lastIndexOf(" ("));
  return { node, rect, tip, name, start, width, y: Number(rect.getAttribute("y")) };
});
const frameOf = new Map(frames.map(frame => [frame.node, frame]));

function shorten(name, columns) {
  if (name.length <= columns) return name;
  if (columns < bothEnds) return name.slice(0, columns - 1) + "\u2026";
  const kept = columns - 3, lastPart = name.length - name.lastIndexOf("/");
  const head = lastPart + (kept >> 2) < kept ? kept - lastPart : kept >> 1;
  return name.slice(0, head) + "..." + name.slice(name.length - (kept - head));
}

function place(frame, x, width) {
  frame.rect.setAttribute("x", x.toFixed(2));
  frame.rect.setAttribute("width", width.toFixed(2));
  frame.node.querySelector("text")?.remove();
  const columns = Math.floor((width - 6) / characterWidth);
  if (columns < 4) return;
  const text = document.createElementNS(frame.node.namespaceURI, "text");
  text.setAttribute("x", (x + 3).toFixed(2));
  text.setAttribute("y", frame.y + 12);
  text.textContent = shorten(frame.name, columns);
  frame.node.append(text);
}

function zoom(target) {
  for (const frame of frames) {
    const from = Math.max(frame.start, target.start);
    const to = Math.min(frame.start + frame.width, target.start + target.width);
    frame.node.style.display = to > from ? "" : "none";
    frame.node.classList.toggle("caller", frame.y < target.y);
    const scale = room / target.width;
    if (to > from) place(frame, margin + (from - target.start) * scale, (to - from) * scale);
  }
  byId("unzoom").setAttribute("display", target === frames[0] ? "none" : "inline");
}

// Plain text comes first, so that "[truncated]" and "operator()" find themselves.
function matcher(term) {
  const holdsTerm = name => name.includes(term);
  if (frames.some(frame => holdsTerm(frame.name))) return holdsTerm;
  try {
    const pattern = new RegExp(term);
    return name => pattern.test(name);
  } catch {
    return holdsTerm;
  }
}

function search(term) {
  const isWanted = matcher(term), matches = [];
  for (const frame of frames) {
    const hit = term !== "" && frame !== frames[0] && isWanted(frame.name);
    frame.node.classList.toggle("match", hit);
    if (hit) matches.push(frame);
  }
  let covered = 0, end = 0;
  for (const frame of matches.sort((a, b) => a.start - b.start)) {
    covered += Math.max(0, frame.start + frame.width - Math.max(end, frame.start));
    end = Math.max(end, frame.start + frame.width);
  }
  const bound = byId("frames").dataset.pruned === "1" ? "at least " : "";
  const share = covered && 100 * covered / frames[0].width;
  byId("matched").textContent = term ? `Matched: ${bound}${share.toFixed(2)}%` : "";
}

const ask = () => search(prompt("Search for a name or a regular expression:") ?? "");
const frameAt = event => frameOf.get(event.target.closest("g"));
byId("search").addEventListener("click", ask);
byId("unzoom").addEventListener("click", () => zoom(frames[0]));
byId("frames").addEventListener("click", event => zoom(frameAt(event)));
byId("frames").addEventListener("mouseover", event => {
  byId("details").textContent = shorten(frameAt(event).tip, Math.floor(room / characterWidth));
});
window.addEventListener("scroll", () => {
  byId("header").setAttribute("transform", `translate(0 ${Math.max(scrollY, 0)})`);
});
window.addEventListener("keydown", event => {
  if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    ask();
  } else if (event.key === "Escape" && frames.length) {
    search("");
    zoom(frames[0]);
  }
});
search(new URLSearchParams(location.search).get("s") ?? "");
