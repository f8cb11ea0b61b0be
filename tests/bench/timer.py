"""What the timer sampler costs at its default rate, beside the same work with no profiler."""

import json
import os
import statistics

from measure import interleaved, judged, run, show, spread

TIMER = ("./kprof-record", "-q", "--sampler", "timer", "-g", "-o", "timer.dat", "--")
DEFAULT_RATE = 150
TURNS = 2_000_000_000


def slowdown(title, *load):
    def took(*recorder):
        return lambda: int(run(*recorder, "./loads", *load).output)

    alone, sampled = interleaved(7, took(), took(*TIMER))
    ratios = [time / statistics.median(alone) for time in sampled]
    verdict = judged(statistics.median(ratios) <= 1.03, "at most 103%")
    show(f"timer: run time of {title}", spread(ratios, "%"), "no profiler: 100 %", verdict)


def cost(title, *load):
    """The recorder's CPU time, less that of a run with no work, for each sample."""

    def own_cpu(*command):
        result = run(*TIMER, "./loads", "account", *command)
        return result.cpu - int(result.output.split()[-1]) / 1e9

    def per_sample():
        spent = -own_cpu("true") + own_cpu("./loads", *load)
        report = json.loads(run("./kprof-convert", "timer.dat", "--no-perf-data", "--json").output)
        return 1e6 * spent / report["events"][0]["samples"]

    show(f"timer: CPU time a sample, {title}", spread([per_sample() for _ in range(3)], "us"))


def stop_length():
    """Where others wait for its CPU, the pause includes their turn."""
    *stops, _ = (int(ns) / 1000 for ns in run(*TIMER, "./loads", "stops", 300).output.split())
    share = statistics.median(stops) * DEFAULT_RATE / 1e4
    verdict = f"{share:.1f}% of its time, {judged(share <= 3, 'at most 3%')}"
    show("timer: a busy thread's pause for a sample", spread(stops, "us"), "", verdict)


def bench_timer():
    stop_length()
    slowdown("one busy thread", "count", TURNS)
    slowdown(f"{os.cpu_count()} busy processes", "busy", TURNS)
    slowdown("one busy thread and 160 idle", "among-idle", TURNS)
    slowdown("1,000 short processes", "fork", 1000)
    cost("one busy thread", "count", 2 * TURNS)
    cost("with 160 idle ones", "among-idle", 2 * TURNS)
