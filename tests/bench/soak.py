"""Records the whole system under fork-heavy load, and fails if a program keeps growing.

soak.py [MINUTES]; it runs -g --convert and --keep-last side by side, and needs root.
"""

import json
import os
import pathlib
import signal
import statistics
import subprocess
import sys
import tempfile
import time

from measure import anonymous_mb

READINGS = 120
# Distinct addresses and the files of a busy machine still add a little.
ALLOWED_GROWTH = {"MB": (1.25, 8), "descriptors": (1.25, 16)}
LOAD = "while :; do ls /usr/bin | sort | gzip | wc -c; sh -c true; done >/dev/null"


def reading(pid):
    return {"MB": anonymous_mb(pid), "descriptors": len(os.listdir(f"/proc/{pid}/fd"))}


def child_of(pid):
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children")
    while not children.read_text():
        time.sleep(0.01)
    return int(children.read_text())


def is_flat(name, readings):
    """Compares the last quarter of the run with the second, when all has warmed up."""
    flat, quarter = True, len(readings) // 4
    for unit, (factor, slack) in ALLOWED_GROWTH.items():
        values = [one[unit] for one in readings]
        early, late = map(statistics.median, (values[quarter : 2 * quarter], values[-quarter:]))
        holds = late <= early * factor + slack
        figures = f"{early:.0f} early, {late:.0f} late, {max(values):.0f} at most"
        print(f"{name}, {unit}: {figures}: {'flat' if holds else 'GROWS'}")
        flat &= holds
    return flat


def describe(name, text):
    report = json.loads(text)
    (event,) = report["events"]
    print(f"{name}: {event['samples']:,} samples, {event['lost']:,} lost, {report['stacks']}")
    return report["complete"] and event["samples"] > 0


def soak(build, seconds):
    record = (build / "kprof-record", "-a", "-g", "-e", "cpu-clock", "--no-buildid-cache")
    piping = (*record, "--convert-args", "--json -o /dev/null")
    load = subprocess.Popen(["sh", "-c", LOAD])
    piped = subprocess.Popen(piping, stdout=subprocess.PIPE)
    flight = subprocess.Popen([*record, "--keep-last", "5s"])
    try:
        pids = {"recorder": piped.pid, "converter": child_of(piped.pid), "--keep-last": flight.pid}
        readings = {name: [] for name in pids}
        for turn in range(1, READINGS + 1):
            time.sleep(seconds / READINGS)
            for name, pid in pids.items():
                readings[name].append(reading(pid))
            if turn % (READINGS // 10) == 0:
                flight.send_signal(signal.SIGUSR2)
    finally:
        for process in (load, piped, flight):
            process.terminate()
        output = piped.communicate()[0]
        statuses = [piped.returncode, flight.wait()]
        load.wait()
    snapshot = subprocess.check_output([build / "kprof-convert", "--json", "session.dat.9"])
    results = [is_flat(name, values) for name, values in readings.items()]
    results += [describe("--convert", output), describe("ninth snapshot", snapshot)]
    return all(results) and statuses == [0, 0]


def main(minutes="10"):
    build = pathlib.Path(os.environ.get("KPROF_BUILD", ".")).resolve()
    with tempfile.TemporaryDirectory(prefix="kprof-soak-") as folder:
        os.chdir(folder)
        return 0 if soak(build, 60 * float(minutes)) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
