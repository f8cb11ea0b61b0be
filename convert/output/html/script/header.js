// The title, the notes, and the controls that choose what is counted.

import { byId, element, handleKey, inputById, makeSwitch } from "./dom.js";
import { countedText, durationText } from "./format.js";
import { WALL_TIME, eventNames } from "./view.js";

/** @import { Profile } from "./profile.js" */
/** @import { Draw } from "./scene.js" */
/** @import { Change } from "./view.js" */

/** @param {Profile} profile */
function showFacts(profile) {
  document.title = `${profile.title} – kprof`;
  byId("title").textContent = byId("title").title = profile.title;
  const start = new Date(profile.startMs).toISOString().slice(0, 19).replace("T", " ");
  const facts = [
    profile.wallTime && `Wall time ${durationText(profile.wallTime)}`,
    profile.cpuTime && `CPU time ${durationText(profile.cpuTime)}`,
    countedText(profile.threads.length, "thread"),
    profile.startMs && `${start} UTC`,
    profile.base && `compared with ${profile.base}`,
  ];
  byId("facts").append(...facts.flatMap((fact) => (fact ? element("span", "", fact) : [])));
}

/** @param {string[]} notes */
function showNotes(notes) {
  const [summary, list] = byId("notes").children;
  byId("notes").hidden = !notes.length;
  const count = element("b", "", countedText(notes.length, "note"));
  summary.append(count, element("span", "", ` · ${notes.at(0)}`));
  list.append(...notes.map((note) => element("li", "", note)));
}

/** @param {Change} change */
function listenToSearch(change) {
  const search = inputById("search");
  // Back undoes a search as a whole, and not letter by letter.
  let isTyping = false;
  search.oninput = () => {
    change({ search: search.value }, isTyping ? "amend" : "step");
    isTyping = true;
  };
  search.onblur = () => (isTyping = false);
  addEventListener("keydown", (event) => {
    if (event.target !== search) handleKey(event, { "/": () => search.focus() });
  });
}

/**
 * @param {Profile} profile
 * @param {Change} change
 * @returns {Draw}
 */
export function headerPanel(profile, change) {
  showFacts(profile);
  showNotes(profile.notes);
  listenToSearch(change);
  const events = eventNames(profile).map((name) => ({
    value: name,
    label: name,
    hint: name === WALL_TIME ? "CPU time and blocked time together, summed over threads" : "",
  }));
  const showEvent = makeSwitch(byId("events"), events, (event) => change({ event }));
  const sides = [
    { value: "change", label: "Change" },
    { value: "before", label: "Before", hint: profile.base },
    { value: "after", label: "After", hint: "The later recording alone, with its timeline" },
  ];
  const showSide = makeSwitch(byId("sides"), sides, (side) => change({ side }));
  byId("events").hidden = !events.length;
  byId("sides").hidden = !profile.base;

  const flags = /** @type {const} */ (["inverted", "inlined", "kernel"]);
  for (const flag of flags) {
    const box = inputById(flag);
    box.onchange = () => change({ [flag]: box.checked, zoom: [] });
  }
  /** @type {(id: string, isUseful: boolean) => void} */
  const offer = (id, isUseful) => void byId(id).parentElement?.toggleAttribute("hidden", !isUseful);
  offer("inlined", profile.places.isInlined.includes(1));
  offer(
    "kernel",
    profile.functions.some(({ kind }) => kind === "kernel"),
  );

  return ({ view }) => {
    showEvent(view.event);
    showSide(view.side);
    for (const flag of flags) inputById(flag).checked = view[flag];
    if (inputById("search").value !== view.search) inputById("search").value = view.search;
  };
}
