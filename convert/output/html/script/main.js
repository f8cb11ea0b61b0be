// Loads the profile, and draws every panel whenever the view changes.

import { functionDetails } from "./details.js";
import { byId, darkTheme, element, makeSwitch } from "./dom.js";
import { flamePanel } from "./flame.js";
import { functionTable, rankFunctions } from "./functions.js";
import { headerPanel } from "./header.js";
import { unpackProfile } from "./profile.js";
import { lastResult, sceneMaker } from "./scene.js";
import { refill } from "./table.js";
import { timelinePanel } from "./timeline.js";
import { tracksPanel } from "./tracks.js";
import { addressOf, viewAt } from "./view.js";
import { isProgramCode, waitTable } from "./waits.js";

/** @import { Profile } from "./profile.js" */
/** @import { Draw } from "./scene.js" */
/** @import { Change } from "./view.js" */

/**
 * The two panels below the flame graph. Until a function is selected, the first one is shown.
 * @param {Profile} profile
 * @param {Change} change
 * @returns {Draw}
 */
function tablesPanel(profile, change) {
  const tabs = [{ value: "functions", label: "Functions" }];
  if (profile.tracks.some((track) => track.hasEnds)) {
    tabs.push({ value: "waits", label: "Longest waits" });
  }
  const showTab = makeSwitch(byId("table-tabs"), tabs, (table) =>
    change(table === "waits" ? { table, side: "after" } : { table }),
  );
  const lastView = lastResult();
  const lastFunction = lastResult();
  return (scene) =>
    lastView([scene.view], () => {
      const { view, counts } = scene;
      const ranking = rankFunctions(scene);
      const showsWaits = view.table === "waits" && counts.measure.hasTimeline;
      showTab(showsWaits ? "waits" : "functions");
      const table = showsWaits ? waitTable(scene, change) : functionTable(scene, ranking, change);
      refill(byId("table"), [table]);
      // The top of a table of waits is the scheduler, which is no news.
      const own = ranking.rows.find(({ key }) => isProgramCode(profile.functions[key]));
      const first = (counts.measure.hasWaits ? own : undefined) ?? ranking.rows.at(0);
      const func = view.selected.at(0) ?? first?.key;
      lastFunction([func], () => (byId("details").scrollTop = 0));
      const nothing = element("p", "empty", "No function to show.");
      refill(
        byId("details"),
        func === undefined ? [nothing] : functionDetails(counts, func, change),
      );
    });
}

/** @param {Profile} profile */
function run(profile) {
  const sceneOf = sceneMaker(profile);
  let view = viewAt(location.hash, profile);
  let isDue = false;

  function drawSoon() {
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  }

  /** @type {Change} */
  function change(difference, permanence = "step") {
    view = { ...view, ...difference };
    const address = addressOf(view, profile);
    if (permanence !== "preview" && address !== (location.hash || "#")) {
      history[permanence === "step" ? "pushState" : "replaceState"](null, "", address);
    }
    // The panels act on what they last drew, and the next key may come before the next frame.
    if (permanence === "preview") drawSoon();
    else draw();
  }

  const makers = [headerPanel, timelinePanel, tracksPanel, flamePanel, tablesPanel];
  const panels = makers.map((make) => make(profile, change));

  function draw() {
    isDue = false;
    const scene = sceneOf(view);
    for (const drawPanel of panels) drawPanel(scene);
  }

  draw();
  addEventListener("popstate", () => {
    view = viewAt(location.hash, profile);
    draw();
  });
  darkTheme.addEventListener("change", drawSoon);
  const observer = new ResizeObserver(drawSoon);
  observer.observe(byId("flame-scroller"));
  observer.observe(byId("axis"));
}

try {
  run(await unpackProfile(byId("data").textContent ?? ""));
} catch (error) {
  byId("title").textContent = "This page is damaged, or the browser is too old for it.";
  throw error;
}
