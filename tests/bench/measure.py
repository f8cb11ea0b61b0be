"""Runs commands in turn, and prints each figure beside its peer's."""

import dataclasses
import os
import random
import statistics
import subprocess
import tempfile
import time


@dataclasses.dataclass
class Run:
    wall: float
    cpu: float
    output: str
    peak: float  # Anonymous memory in MB, so without mapped files; only if it was asked for.


def anonymous_mb(pid):
    with open(f"/proc/{pid}/status") as status:
        lines = (line for line in status if line.startswith("RssAnon:"))
        return int(next(lines, "none 0").split()[1]) / 1000


def run(*command, watch_memory=False, discard=False, **options):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        words = [str(word) for word in command]
        started = time.perf_counter()
        child = subprocess.Popen(
            words, stdout=subprocess.DEVNULL if discard else output, stderr=errors, **options
        )
        peak = 0
        while not (ended := os.wait4(child.pid, os.WNOHANG if watch_memory else 0))[0]:
            peak = max(peak, anonymous_mb(child.pid))
            time.sleep(0.001)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise SystemExit(f"bench: {' '.join(words)} failed:\n{errors.read()}")
        return Run(wall, ended[2].ru_utime + ended[2].ru_stime, output.read(), peak)


def interleaved(rounds, *measures):
    """Calls each measure `rounds` times, in a new order each round; returns the results of each."""
    order = random.Random(0)
    results = [[] for _ in measures]
    for _ in range(rounds):
        for index in order.sample(range(len(measures)), len(measures)):
            results[index].append(measures[index]())
    return results


def spread(values, unit):
    scale = {"ms": 1000, "%": 100}.get(unit, 1)
    low, middle, high = (scale * f(values) for f in (min, statistics.median, max))
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    extremes = f" ({low:.{digits}f}-{high:.{digits}f})" if len(values) > 1 else ""
    return f"{middle:.{digits}f} {unit}{extremes}"


def show(work, ours, theirs="", verdict=""):
    print(f"{work:<52} {ours:<26} {theirs:<30} {verdict}".rstrip(), flush=True)


def judged(holds, goal):
    return f"{goal}: {'met' if holds else 'MISSED'}"


def compare(work, ours, theirs, unit="ms", goal=None):
    """The ratio says how many times smaller our median is."""
    ratio = statistics.median(theirs) / statistics.median(ours)
    verdict = f"{ratio:.2f}x" + (f", {judged(ratio >= goal, f'goal {goal}x')}" if goal else "")
    show(work, spread(ours, unit), spread(theirs, unit), verdict)


def agree(what, ours, theirs):
    if ours != theirs:
        raise SystemExit(f"bench: kprof and its peer disagree on {what}:\n{ours}\n{theirs}")
