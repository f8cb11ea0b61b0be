"""kprof beside perf and samply: bench.py [GROUP...]. doc/dev/performance.md has the method."""

import collections
import functools
import json
import os
import pathlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time

from measure import agree, compare, interleaved, judged, run, show, spread
from page import bench_page
from timer import bench_timer

HERE = pathlib.Path(__file__).resolve().parent
RECORD, CONVERT = "./kprof-record", "./kprof-convert"
PERF_RECORD = ("perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock")
COMPILE = ("g++", "-std=c++17", "-O2", "-c", "templates.cc", "-o", "/dev/null")
BARE_FLOOR = "  floor: the same event, and nobody reads it"
SHARED_FLOOR = "  floor: its CPU time, shared evenly by all CPUs"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def record(*arguments, **options):
    return run(RECORD, "-q", "-e", "cpu-clock", *arguments, **options)


def report(path, *flags):
    return json.loads(run(CONVERT, path, "--no-perf-data", "--json", *flags).output)


def samples_in(path):
    return report(path)["events"][0]["samples"]


def wall(*command):
    return lambda: run(*command, discard=True).wall


def shared_cpu(*command):
    """The most that more threads could give."""
    return lambda: run(*command, discard=True).cpu / os.cpu_count()


def own_cpu(*recorder):
    """The recorder's CPU seconds over a compilation, without the compiler's."""
    result = run(*recorder, "--", "./loads", "account", *COMPILE)
    return result.cpu - int(result.output) / 1e9


def bench_start():
    ours = (RECORD, "-q", "-e", "cpu-clock", "-o", "start.dat")
    theirs = (*PERF_RECORD, "-o", "start.data")
    recorders = ((*ours, "--"), (*theirs, "--"), ("./bare",))
    took, peer, bare = interleaved(31, *(wall(*recorder, "true") for recorder in recorders))
    compare("record true", took, peer, goal=30)
    compare(BARE_FLOOR, bare, peer)
    if os.geteuid() != 0:
        return show("system-wide start", "skipped: needs root")
    sleepers = [subprocess.Popen(["sleep", "600"]) for _ in range(1000)]
    try:
        pair = (wall(*ours, "-a", "--", "true"), wall(*theirs, "-a", "--", "true"))
        compare("record true, system-wide, 1,000 processes", *interleaved(5, *pair), goal=5)
    finally:
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()


def bench_overhead():
    ours = (RECORD, "-q", "-e", "cpu-clock", "-F", "4000", "-o", "cost.dat")
    theirs = (*PERF_RECORD, "-F", "4000", "-o", "cost.data")
    pair = (lambda: own_cpu(*ours), lambda: own_cpu(*theirs))
    compare("recorder's own CPU, flat", *interleaved(3, *pair), goal=1)
    agree("the sampling rate", round(samples_in("cost.dat") / samples_in("cost.data")), 1)

    def took(*recorder, load):
        return lambda: int(run(*recorder, "./loads", *load).output) / 1e9

    def slowdowns(count, load, *recorders):
        alone, *both = interleaved(count, *(took(*r, load=load) for r in ((), *recorders)))
        return ([t / statistics.median(alone) for t in times] for times in both)

    # With kernel samples, the first run reads kallsyms beside the target; the rest find it cached.
    for title, event in (
        ("CPU-bound target, time against no profiler", "cpu-clock"),
        ("the same, sampling user space only", "cpu-clock:u"),
    ):
        pair = ([event if w == "cpu-clock" else w for w in (*r, "--")] for r in (ours, theirs))
        compare(title, *slowdowns(15, ("busy", 2_000_000_000), *pair), unit="%", goal=1)

    def paused(*recorder):
        *lost, whole = map(int, run(*recorder, "./loads", "pauses", 700_000_000).output.split())
        return statistics.mean(lost) / whole

    recorders = ((), (*ours, "--"), (*theirs, "--"), ("./bare",))
    alone, *others = interleaved(15, *(functools.partial(paused, *r) for r in recorders))
    lost, peer, bare = ([s - statistics.median(alone) for s in shares] for shares in others)
    compare("the time that such a target loses in pauses", lost, peer, unit="%")
    compare(BARE_FLOOR, bare, peer, unit="%")

    if os.geteuid() != 0:
        return show("ping-pong under --off-cpu", "skipped: needs root")
    stacks = ("--call-graph", "dwarf", "-o", "/dev/null", "--")
    only_switches = (*PERF_RECORD[:-1], "context-switches", "-c", "1", *stacks)
    all_events = (*PERF_RECORD, "-F", "999", "-e", "context-switches/period=1/", "--switch-events")
    waits = (RECORD, "-q", "-e", "cpu-clock", "--off-cpu", "-o", "cost.dat", "--")
    recorders = (waits, only_switches, (*all_events, *stacks))
    off_cpu, *peers = slowdowns(9, ("ping-pong", 20000), *recorders)
    titles = ("pipe ping-pong under --off-cpu, the same", "  perf with the same events as ours")
    for title, peer in zip(titles, peers):
        compare(title, off_cpu, peer, unit="%", goal=1)


def bench_python():
    python = (sys.executable, "-S", "interpreter.py")
    shutil.copy(HERE / "interpreter.py", ".")
    ours = (RECORD, "-q", "-e", "cpu-clock", "-g", "-F", "1000", "-o", "python.dat")
    theirs = ("py-spy", "record", "--native", "-r", "1000", "-f", "raw", "-o", "spy.txt")
    if not shutil.which("py-spy"):
        return show("Python", "skipped: needs py-spy")

    def attached(depth, job, *recorder):
        """What the target found, and the CPU time of the recorder."""
        target = subprocess.Popen([*python, str(depth), job], stdout=subprocess.PIPE, bufsize=0)
        target.stdout.readline()
        cpu = run(*recorder, "-p", target.pid).cpu if recorder else 0
        return float(target.communicate()[0]), cpu

    def rounds(count, depth, job, *recorders):
        measures = (functools.partial(attached, depth, job, *r) for r in recorders)
        return (zip(*results) for results in interleaved(count, *measures))

    for depth in (5, 50):
        (alone, _), (took, cpu) = rounds(9, depth, "work", (), ours)
        ((spied, spy_cpu),) = rounds(3, depth, "work", theirs)
        took, spied = ([t / statistics.median(alone) for t in times] for times in (took, spied))
        verdict = judged(statistics.median(took) < 1.1, "goal under 110%")
        title = f"Python {depth} calls deep, time against no profiler"
        show(title, spread(took, "%"), spread(spied, "%"), verdict)
        compare("the recorder's own CPU, against py-spy --native", cpu, spy_cpu, goal=10)
        native = (*ours, "--no-interpreters")
        (alone, _), *both = rounds(5, depth, "stalls", (), ours, native)
        for title, (lost, _) in zip(("time lost in stops", "with --no-interpreters"), both):
            show(title, spread([share - statistics.median(alone) for share in lost], "%"))


def record_flat(recorder, path, seconds):
    """Compilers on every CPU at a high rate: many processes, binaries and addresses."""
    loop = f"while :; do {' '.join(COMPILE)}; done & " * os.cpu_count() + "wait"
    rate = 100_000 // os.cpu_count()
    command = ("timeout", seconds, "sh", "-c", loop)
    run(
        *recorder,
        "-F",
        rate,
        "-m",
        "4M",
        "-o",
        path,
        "--",
        "sh",
        "-c",
        '"$@"; true',
        "sh",
        *command,
    )


def record_samples(recorder, path, count):
    """Some kernels skip ticks at this rate, so a short run shows how long it takes, up to a cap."""
    record_flat(recorder, path, 3)
    record_flat(recorder, path, round(min(3 * count / samples_in(path), count / 50_000), 1))


@functools.cache
def flat_recording(count=3_000_000):
    record_samples((RECORD, "-q", "-e", "cpu-clock"), f"flat{count}.dat", count)
    return f"flat{count}.dat"


def perf_report(path, keys):
    return (
        "perf",
        "report",
        "-i",
        path,
        "--stdio",
        "-q",
        "-t",
        "\t",
        "-F",
        f"sample,{keys}",
        "-s",
        keys,
    )


def check_flat_answers(path, perf_path):
    (event,) = report(path, "-l")["events"]
    by_binary, by_function = collections.Counter(), collections.Counter()
    for row in event["binaries"]:
        by_binary[os.path.basename(row["path"])] += row["samples"]
        by_function.update({symbol["name"]: symbol["samples"] for symbol in row["symbols"]})
    for keys, ours in (("dso", by_binary), ("dso,sym", by_function)):
        theirs = collections.Counter()
        for line in filter(None, run(*perf_report(perf_path, keys)).output.splitlines()):
            count, *_, name = (field.strip() for field in line.split("\t"))
            theirs[re.sub(r"^\[.\] ", "", name)] += int(count)
        # perf has a row for each address without a name, and chooses other aliases.
        top = [name for name, _ in ours.most_common(30) if name in theirs]
        agree(keys, (len(top) >= 5, [ours[n] for n in top]), (True, [theirs[n] for n in top]))


def bench_flat_input(title, path, perf_path):
    check_flat_answers(path, perf_path)
    title = f"{samples_in(path) / 1e6:.1f} M samples, {title}"
    summary = (CONVERT, path, "--no-perf-data")

    def inject_and_report():
        injected = run("perf", "inject", "-b", "-i", perf_path, "-o", "injected.data").wall
        reported = run(*perf_report("injected.data", "dso"), discard=True).wall
        os.unlink("injected.data")
        return injected + reported

    def convert():
        took = run(CONVERT, path, "-o", "out.data", discard=True).wall
        os.unlink("out.data")
        return took

    for name, flags, keys in (("binary", (), "dso"), ("function", ("-l",), "dso,sym")):
        measures = (wall(*summary, *flags), shared_cpu(*summary, *flags))
        took, shared, peer = interleaved(5, *measures, wall(*perf_report(perf_path, keys)))
        compare(f"{title}: by {name}", took, peer, goal=15)
        compare(SHARED_FLOOR, shared, peer)
    compare(f"{title}: to perf.data", *interleaved(3, convert, inject_and_report), goal=10)
    show_memory(title, (CONVERT, path, "-l", "-o", "/dev/null"), perf_report(perf_path, "dso,sym"))


def show_memory(title, ours, theirs):
    ours, theirs = (
        run(*command, watch_memory=True, discard=True).peak for command in (ours, theirs)
    )
    show(
        f"{title}: memory",
        spread([ours], "MB"),
        spread([theirs], "MB"),
        judged(ours <= 40, "40 MB"),
    )


def bench_flat():
    run(CONVERT, flat_recording(), "-o", "flat.data", "--no-buildid-cache", discard=True)
    bench_flat_input("ours", flat_recording(), "flat.data")
    os.unlink("flat.data")
    record_samples(PERF_RECORD, "flat.data", 3_000_000)
    bench_flat_input("perf's", "flat.data", "flat.data")
    os.unlink("flat.data")


def stack_figures(path):
    """The complete and lost shares, and bytes a sample in the input and in our perf.data."""
    result = json.loads(run(CONVERT, path, "--json", "-o", "converted.data").output)
    samples, lost = (result["events"][0][key] for key in ("samples", "lost"))
    sizes = [os.path.getsize(name) / samples for name in (path, "converted.data")]
    os.unlink("converted.data")
    return result["stacks"]["complete"] / samples, lost / (samples + lost), *sizes


def bench_recording_stacks():
    ours = (RECORD, "-q", "-e", "cpu-clock", "-F", "4000", "-g")
    theirs = (*PERF_RECORD, "-F", "4000", "--call-graph")
    largest = (*theirs, "dwarf,65528", "-z", "-o", "largest.data")
    runs, peer = interleaved(
        3,
        lambda: (own_cpu(*ours, "-o", "stacks.dat"), *stack_figures("stacks.dat")),
        lambda: (own_cpu(*largest), *stack_figures("largest.data")),
    )
    cpu, complete, lost, size, converted = zip(*runs)
    peer_cpu, _, peer_lost, *_ = zip(*peer)
    os.unlink("largest.data")
    compare("recorder's own CPU, 64 KB stack copies (perf -z)", cpu, peer_cpu, goal=2)
    run(*theirs, "dwarf", "-o", "stacks.data", "--", *COMPILE)
    peer_complete, _, peer_size, _ = stack_figures("stacks.data")
    holds = min(complete) >= 0.97 and statistics.median(complete) >= 0.98
    show(
        "complete stacks",
        spread(complete, "%"),
        spread([peer_complete], "%"),
        judged(holds, "97%, median 98%"),
    )
    for name, sizes, goal in (("recording", size, 600), ("perf.data", converted, 550)):
        verdict = judged(statistics.median(sizes) <= goal, f"{goal} B")
        show(f"{name}, bytes a sample", spread(sizes, "B"), spread([peer_size], "B"), verdict)
    show(
        "lost at the largest copy",
        spread(lost, "%"),
        spread(peer_lost, "%"),
        judged(not max(lost), "none"),
    )
    if os.geteuid() == 0:
        run(*ours, "--no-buildid-cache", "-o", "user.dat", "--", *COMPILE, **NOBODY)
        lost = stack_figures("user.dat")[1]
        show("the same, unprivileged", spread([lost], "%"), "", judged(lost <= 0.001, "0.1%"))


def bench_stacks():
    bench_recording_stacks()
    script = ("perf", "script", "-i", "stacks.data", "--no-inline", "-F", "comm,ip,sym")
    peers = {"perf script": (script, 25)}
    if shutil.which("samply"):
        peers["samply"] = (
            ("samply", "import", "stacks.data", "--save-only", "-o", "samply.json"),
            6,
        )
    else:
        show("stack copies against samply", "skipped: samply is not on PATH")
    peer_count = samples_in("stacks.data")
    agree("the number of stacks", peer_count, run(*script).output.count("\n\n"))
    for source, path in (("ours", "stacks.dat"), ("perf's", "stacks.data")):
        summary = (CONVERT, path, "--no-perf-data")
        fold = (*summary, "--no-inline", "--folded", "-")
        floors = {
            "  floor: reading alone": wall(*summary, "--pid", "1"),
            "  floor: unwinding, with no stack kept": wall(*summary),
            SHARED_FLOOR: shared_cpu(*fold),
        }
        theirs = (wall(*command) for command, _ in peers.values())
        times = interleaved(3, *theirs, wall(*fold), *floors.values())
        scale = peer_count / samples_in(path)
        ours, *others = ([took * scale for took in each] for each in times[len(peers) :])
        title = f"{peer_count:,} stack copies, {source}"
        for (name, (_, goal)), peer in zip(peers.items(), times):
            compare(f"{title}: to stacks ({name})", ours, peer, goal=goal)
        for name, floor in zip(floors, others):
            compare(name, floor, times[0])
        show_memory(title, fold, script)

    run("g++", "-std=c++17", "-O2", "-g", "templates.cc", "-o", "templates")
    record("-g", "-F", "4000", "--duration", "8s", "-o", "inline.dat", "--", "./templates", 10**6)
    fold = (CONVERT, "inline.dat", "--no-perf-data", "--folded", "-")
    inlined, plain = interleaved(5, wall(*fold), wall(*fold, "--no-inline"))
    ratio = statistics.median(inlined) / statistics.median(plain)
    verdict = f"{ratio:.2f} times as long, {judged(ratio <= 3, 'at most 3')}"
    show("stacks with inlines (peer: without)", spread(inlined, "ms"), spread(plain, "ms"), verdict)


def many_symbols(count):
    """A program that runs through `count` functions, again and again."""
    with open("symbols.s", "w") as source:
        source.write(f".text\n.globl main\nmain: mov ${2 * 10**9 // count}, %eax\n1:\n")
        source.writelines(
            f".type f{n}, @function\nf{n}: nop\n.size f{n}, 1\n" for n in range(count)
        )
        source.write('dec %eax; jnz 1b; ret\n.section .note.GNU-stack, ""\n')
    run("gcc", "symbols.s", "-o", f"symbols{count}")
    return (f"./symbols{count}",)


def bench_scale():
    def recorded(*command):
        path = f"scale{time.monotonic_ns()}.dat"
        record("-o", path, "--", *command)
        return path

    kinds = {
        "the flat recording": lambda n: flat_recording(300_000 * n),
        "10,000 short processes": lambda n: recorded("./loads", "fork", 1000 * n),
        "50,000 mappings": lambda n: recorded("./loads", "map", 5000 * n),
    }
    if os.uname().machine == "x86_64":
        kinds["a million symbols"] = lambda n: recorded(*many_symbols(100_000 * n))
    for title, make in kinds.items():
        commands = [(CONVERT, make(n), "-l", "-o", "/dev/null") for n in (10, 1)]
        large, small = interleaved(5, *(wall(*command) for command in commands))
        peaks = [run(*command, watch_memory=True, discard=True).peak for command in commands]
        growth = statistics.median(large) / statistics.median(small)
        verdict = f"{growth:.1f} times as long, {judged(growth <= 10, 'at most 10')}"
        show(f"{title} (peer: a tenth)", spread(large, "ms"), spread(small, "ms"), verdict)
        show("  memory", *(spread([peak], "MB") for peak in peaks))


def bench_sum():
    record("-g", "-o", "host0.dat", "--", *COMPILE)
    paths = [f"host{n}.dat" for n in range(200)]
    for path in paths[1:]:
        os.link(paths[0], path)
    convert = (CONVERT, "-l", "--no-perf-data")
    agree("the sum", report(*paths)["events"][0]["samples"], 200 * samples_in(paths[0]))
    together, singly = interleaved(
        3,
        lambda: run(*convert, *paths, discard=True).cpu,
        lambda: sum(run(*convert, path, discard=True).cpu for path in paths),
    )
    compare("CPU time to sum 200 (peer: one by one)", together, singly, "s", goal=1)
    peaks = [run(*convert, *paths[:n], watch_memory=True, discard=True).peak for n in (200, 2)]
    show("  memory (peer: the sum of 2)", *(spread([peak], "MB") for peak in peaks))


def bench_drain():
    """A machine of 256 busy CPUs takes 256,000 stack copies a second by default."""

    def drain(cpus):
        samples, own, elapsed = map(int, run("./drain", cpus).output.split())
        return own / samples * 256_000 / 1e9, samples / elapsed * 1e6

    shared, alone = interleaved(5, lambda: drain(256), lambda: drain(1))
    (share, rate), (whole, lone_rate) = zip(*shared), zip(*alone)
    verdict = judged(statistics.median(share) < 0.5, "under 50% of a CPU")
    title = "256 simulated rings: sampling thread (peer: alone)"
    show(title, spread(share, "%"), spread(whole, "%"), verdict)
    show("  samples drained on this machine", spread(rate, "k/s"), spread(lone_rate, "k/s"))


GROUPS = {
    "start": bench_start,
    "overhead": bench_overhead,
    "drain": bench_drain,
    "python": bench_python,
    "timer": bench_timer,
    "flat": bench_flat,
    "stacks": bench_stacks,
    "scale": bench_scale,
    "page": bench_page,
    "sum": bench_sum,
}


def main(names):
    if unknown := set(names) - GROUPS.keys():
        raise SystemExit(f"bench: no group {', '.join(unknown)}; there are {', '.join(GROUPS)}")
    for tool in ("perf", "gcc", "g++"):
        if not shutil.which(tool):
            raise SystemExit(f"bench: {tool} is not installed")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    build = pathlib.Path(os.environ.get("KPROF_BUILD", ".")).resolve()
    with tempfile.TemporaryDirectory(prefix="kprof-bench-") as folder:
        os.chmod(folder, 0o777)
        os.chdir(folder)
        os.environ["HOME"] = folder
        for path in (RECORD, CONVERT, "tests/bench/drain"):
            shutil.copy(build / path, folder)
        shutil.copy(HERE / "templates.cc", folder)
        for name in ("loads", "bare"):
            run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", HERE / f"{name}.c", "-o", name)
        show("work", "kprof: median (range)", "peer", "ratio")
        for name in names or GROUPS:
            GROUPS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
