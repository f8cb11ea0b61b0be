"""The page of --html on a million samples: its size, and how soon it opens and answers."""

import pathlib
import random
import shutil
import statistics
import sys

from measure import agree, judged, run, show, spread

sys.path.append(str(pathlib.Path(__file__).resolve().parent.parent))
import stream_builder as sb
from browser import Tab

SAMPLES, THREADS, FUNCTIONS = 1_000_000, 16, 5000
# Milliseconds from an input to the end of the frame that shows its result.
WATCH_RELEASE = """window.answer = new Promise(done => addEventListener("pointerup", event =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - event.timeStamp))),
    {once: true})); 0"""
WATCH_OPENING = """new MutationObserver((_, observer) => {
    if (!document.querySelector("#details")?.textContent) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => window.openedAt = performance.now()));
}).observe(document, {childList: true, subtree: true})"""


def write_recording(path):
    """Walks of a seeded call graph, 8 to 40 deep, that mostly take a function's first callee."""
    chance = random.Random(1)
    app = sb.Binary("/app", ["_start", *(f"space::function_{i}" for i in range(FUNCTIONS))])
    addresses = [app[name] for name in app.names[1:]]
    callees = {at: chance.choices(addresses, k=6) for at in (app["_start"], *addresses)}
    stream = sb.Stream(fields=sb.CALLCHAIN)
    stream.run(10, "app", app)
    for tid in range(11, 10 + THREADS):
        stream.fork(10, 10, tid=tid)
    for _ in range(SAMPLES):
        stack = [app["_start"]]
        for pick in chance.choices(range(6), (470, 16, 8, 3, 2, 1), k=chance.randrange(7, 40)):
            stack.append(callees[stack[-1]][pick])
        stream.now += chance.randrange(2 * sb.MS // THREADS)
        stream.sample(10, *stack, tid=10 + chance.randrange(THREADS))
        if len(stream.samples) > 500_000:
            stream.round(sb.ZSTD)
    pathlib.Path(path).write_bytes(bytes(stream.end()))


def measure_page(path, samples):
    tab, openings, answers, busy = Tab(), [], [], []
    tab.call("Performance.enable", timeDomain="threadTicks")

    def cpu_time():
        metrics = tab.call("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    tab.call("Page.addScriptToEvaluateOnNewDocument", source=WATCH_OPENING)
    for _ in range(3):
        tab.open(path.resolve().as_uri(), "window.openedAt")
        openings.append(tab.evaluate("openedAt") / 1000)
    agree("the page's samples", tab.text("#totals").split()[-2], f"{samples:,}")
    area = tab.place("#drag-area")
    for i in range(9):
        # With no move between them, the release is what selects.
        start, end = (area["x"] + area["width"] * part for part in (0.01 + i / 200, 0.99))
        tab.mouse("mousePressed", start, area["y"] + 30, button="left", clickCount=1)
        tab.evaluate(WATCH_RELEASE)
        before = cpu_time()
        tab.mouse("mouseReleased", end, area["y"] + 30, button="left", clickCount=1)
        answers.append(tab.evaluate("answer") / 1000)
        busy.append(cpu_time() - before)
    tab.close()
    size = path.stat().st_size / 1e6
    show(f"page of {samples:,} samples: size", spread([size], "MB"), "", judged(size < 10, "10 MB"))
    for title, times, goal in (("opens in", openings, 2), ("selects a span in", answers, 0.1)):
        verdict = judged(statistics.median(times) <= goal, f"{goal} s")
        show(f"  {title}", spread(times, "ms"), "", verdict)
    show("  of which the page's own CPU time", spread(busy, "ms"))


def bench_page():
    if not shutil.which("chromium"):
        return show("page of a million samples", "skipped: needs chromium")
    write_recording("million.dat")
    command = ("./kprof-convert", "million.dat", "--no-perf-data", "--html", "million.html")
    result = run(*command, watch_memory=True)
    measure_page(pathlib.Path("million.html"), SAMPLES)
    show("  is written in", spread([result.wall], "ms"), "", f"with {result.peak:.0f} MB")
