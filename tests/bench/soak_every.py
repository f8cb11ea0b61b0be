"""Leaves a system-wide profiler running under fork-heavy load with JIT code, as a service would.

soak_every.py [MINUTES [PAUSE]]; it needs root. Each turn of the load waits PAUSE seconds. It fails
if a program keeps growing, or if the two take 1% of the machine's CPU time.
"""

import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import time

from soak import READINGS, child_of, is_flat, reading

WORKLOADS = pathlib.Path(__file__).resolve().parents[1] / "workloads"
CPU_GOAL = 1
# Each turn has a program that never ran before and is then deleted, and new generated code.
LOAD = """
turn=0
while :; do
    turn=$((turn + 1))
    cp generated "run$turn"
    "./run$turn" anon "say=50000000 100 script$turn
" run=0 &
    sleep 0.02; rm "run$turn"; wait; rm -f "/tmp/perf-$!.map"
    ls /usr/bin | sort | gzip | wc -c; sh -c true
    sleep "$1"
done >/dev/null 2>&1
"""
# One that lives on, and keeps making functions.
SCRIPT = """
let n = 0;
setInterval(() => {
    const made = new Function(`return function made${n++}(k) { while (k--); }`)();
    made(2e6);
}, 100);
"""


def cpu_seconds(pid):
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def forks():
    return int(pathlib.Path("/proc/stat").read_text().split("processes ")[1].split()[0])


def idle_seconds():
    return int(pathlib.Path("/proc/stat").read_text().split()[4]) / os.sysconf("SC_CLK_TCK")


def watch(pids, seconds):
    readings = {name: [] for name in pids}
    started, forked, idled = time.monotonic(), forks(), idle_seconds()
    for _ in range(READINGS):
        time.sleep(seconds / READINGS)
        for name, pid in pids.items():
            readings[name].append(reading(pid))
    elapsed = time.monotonic() - started
    shares = {name: 100 * cpu_seconds(pid) / elapsed / os.cpu_count() for name, pid in pids.items()}
    busy = 1 - (idle_seconds() - idled) / elapsed / os.cpu_count()
    print(f"{(forks() - forked) / elapsed:.0f} forks a second, {os.cpu_count()} CPUs {busy:.0%} busy")
    for name, share in shares.items():
        print(f"{name}: {share:.2f}% of the machine's CPU time")
    is_cheap = sum(shares.values()) < CPU_GOAL
    print(f"together under {CPU_GOAL}%: {'met' if is_cheap else 'MISSED'}")
    return all([is_cheap, *(is_flat(name, values) for name, values in readings.items())])


def soak(build, seconds, pause):
    subprocess.check_call(["gcc", "-O2", "-D_GNU_SOURCE", WORKLOADS / "generated.c", "-ogenerated"])
    record = (build / "kprof-record", "-a", "-g", "-F99", "-ecpu-clock", "--no-buildid-cache")
    outputs = ("--convert-args", "--every 10s --pprof %n.pb.gz")
    loads = [subprocess.Popen(["sh", "-c", LOAD, "load", pause])]
    if shutil.which("node"):
        loads.append(subprocess.Popen(["node", "--perf-basic-prof", "-e", SCRIPT]))
    recorder = subprocess.Popen([*record, *outputs], stdout=subprocess.DEVNULL)
    try:
        holds = watch({"recorder": recorder.pid, "converter": child_of(recorder.pid)}, seconds)
    finally:
        for process in (recorder, *loads):
            process.terminate()
            process.wait()
            pathlib.Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)
    parts = list(pathlib.Path().glob("*.pb.gz"))
    total = (build / "kprof-convert", "--no-perf-data", "--folded", "-", *parts)
    stacks = subprocess.run(total, capture_output=True, text=True, check=True).stdout
    named = stacks.count(";script")
    print(f"{len(parts)} intervals, with {named:,} stacks in named generated code")
    return holds and recorder.returncode == 0 and len(parts) >= seconds // 10 and named > 0


def main(minutes="60", pause="0.2"):
    build = pathlib.Path(os.environ.get("KPROF_BUILD", ".")).resolve()
    with tempfile.TemporaryDirectory(prefix="kprof-soak-") as folder:
        os.chdir(folder)
        return 0 if soak(build, 60 * float(minutes), pause) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
