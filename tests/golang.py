"""What must hold of every way to build a Go program, with the `go` that is first on PATH."""

import bisect
import collections
import functools
import os
import platform
import re
import subprocess
import tempfile
import unittest

import harness
from harness import TESTS, need_tool
from naming import NO_CACHE, UNKNOWN, NamesCase
from stepping import Stepped

SOURCE = TESTS / "workloads" / "phases.go"
MAIN = "runtime.goexit;runtime.main;main.main"
TRUNCATED = "[truncated]"
OUTERMOST = ("runtime.goexit", "runtime.mcall", "runtime.morestack")
GRAPHS = ("dwarf", "fp")


def in_signal_handler(stack):
    """It has a stack of its own, from its first instruction to the return from it."""
    return any(re.match(r"runtime\.(sigtramp|cgoSigtramp|sigreturn)|__restore_rt", f) for f in stack)


def go(*arguments, **options):
    need_tool("go")
    env = {"GOCACHE": str(harness.shared_folder() / "go"), **os.environ, "GOTOOLCHAIN": "local",
           "CC": "gcc", "GOFLAGS": "-buildvcs=false", **options.pop("env", {})}
    return subprocess.run(["go", *arguments], env=env, check=True, stdout=subprocess.PIPE,
                          text=True, **options).stdout


@functools.cache
def build(*flags, cgo=None):
    """`cgo` is the C compiler's flags, for the program that has C in it."""
    output = tempfile.mkdtemp(dir=harness.shared_folder()) + "/app"
    if cgo:
        env = {"CGO_ENABLED": "1", "CGO_CFLAGS": cgo}
        go("build", *flags, "-o", output, cwd=TESTS / "workloads" / "cgo", env=env)
    else:
        go("build", *flags, "-o", output, SOURCE)
    return output


class GoCase(NamesCase):
    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            raise unittest.SkipTest("needs x86-64")

    def stacks(self, graph, *command, **options):
        """Samples by stack, without the comm, and without the signal handler's own."""
        self.sample(NO_CACHE, f"--call-graph={graph}", "--", *command, **options)
        stacks = collections.Counter()
        for stack, samples in self.folded().items():
            if not in_signal_handler(stack):
                stacks[";".join(stack[1:])] += samples
        return stacks

    def assert_only(self, stacks, member, pattern, truncated=0.02):
        """Each stack with that function matches up to there, or is truncated and matches its end."""
        found = collections.Counter()
        for stack, samples in stacks.items():
            if member in (frames := stack.split(";")):
                found[";".join(frames[: frames.index(member)])] += samples
        self.assertGreater(sum(found.values()), 10, stacks)
        complete = [callers for callers in found if not callers.startswith(TRUNCATED)]
        for callers in found:
            kept = callers.removeprefix(TRUNCATED)
            if callers in complete or not any(other.endswith(kept) for other in [*complete, ""]):
                self.assertRegex(kept.removeprefix(";"), f"^{pattern}$")
        short = sum(samples for callers, samples in found.items() if callers not in complete)
        self.assertLessEqual(short, 1 + truncated * sum(found.values()), found)

    def check_phases(self, app):
        for graph in GRAPHS:
            stacks = self.stacks(graph, app, "phases")
            self.assert_only(stacks, "main.mix",
                             rf"{MAIN};main.phases;main.(heavy|\(\*counter\).light);main.leaf")
            self.assertNotIn(UNKNOWN, self.names("app"))
        line = next(i for i, text in enumerate(SOURCE.read_text().splitlines(), 1) if "hot" in text)
        self.assertRegex(self.summary("--lines"), rf"% \d+ \S*phases\.go:{line} main\.mix")

    def check_switches(self, app):
        for graph in GRAPHS:
            stacks = self.stacks(graph, app, "collect")
            worker = "runtime.goexit;(runtime.gcBgMarkStartWorkers.gowrap1;|)runtime.gcBgMarkWorker"
            switched = (f"{worker};runtime.systemstack;runtime.gcBgMarkWorker.func2"
                        r"(|;runtime.gcDrainMarkWorker\w+)")
            marking = {s: n for s, n in stacks.items() if "runtime.gcBgMarkWorker.func2" in s}
            whole = sum(n for s, n in marking.items() if re.match(switched + ";", s))
            self.assertGreater(whole, 0.95 * sum(marking.values()), marking)
            self.assertFalse([s for s in marking if "runtime.newproc" in s])
            stacks = self.stacks(graph, app, "clock")
            self.assert_only(stacks, "time.now", f"{MAIN};main.clock;time.Now(;time.runtimeNow|)", 0.1)
            stacks = self.stacks(graph, app, "grow")
            self.assert_only(stacks, "runtime.newstack", "runtime.morestack", 1)
            self.assertNotRegex(self.summary(), "--call-graph fp|record with -g")

    def check_every_instruction(self):
        """No stack differs from the calls that led to it, for as far as it goes."""
        app = build("-ldflags=-B 0x" + "60" * 20)
        rows = (line.split(None, 2) for line in go("tool", "nm", "-n", app).splitlines())
        starts, names = zip(*((int(at, 16), name) for at, kind, name in rows if kind in "Tt"))

        def named(addresses):
            return [names[bisect.bisect(starts, at) - 1].removesuffix(".abi0") for at in addresses]

        env = {"GOMAXPROCS": "1", "GOGC": "off", "GODEBUG": "asyncpreemptoff=1"}
        run = Stepped(self, 25000, app, "step", env=env)
        for copy in (True, False):
            wrong, leaves, with_caller = set(), set(), 0
            for step, stack in zip(run.steps, run.stacks(chain=True, copy=copy)):
                if step.registers["ip"] > starts[-1]:
                    continue  # In the vdso, of which these samples have no copy.
                found = named(stack.addresses)
                true = named([step.registers["ip"], *(at - 1 for at in step.returns)])
                is_short = stack.is_complete and found[-1] not in OUTERMOST
                if is_short or any(ours != its for ours, its in zip(found, true)):
                    wrong.add((hex(stack.addresses[0]), *found[:3], "for", *true[1:3]))
                leaves.add(found[0])
                with_caller += len(found) > 1
            self.assertFalse(sorted(wrong), copy)
            self.assertFalse({"runtime.newstack", "runtime.mcall", "runtime.systemstack"} - leaves)
            self.assertGreater(with_caller, 0.75 * len(run.steps), copy)

    def check_waits(self, app):
        harness.need_kernel_names()
        self.record(NO_CACHE, "--off-cpu", "--", app, "wait")
        waits = self.folded("--event", "offcpu-time")
        in_scheduler = [stack for stack in waits if "runtime.schedule" in stack]
        self.assertTrue(in_scheduler)
        for stack in in_scheduler:
            self.assertRegex(stack[1], r"^runtime\.(mcall|mstart|morestack)$")

    def check_cgo(self, *flags):
        to_c = f"{MAIN};main.callsC;main._Cfunc_in_c;runtime.cgocall"
        back = (r"runtime.cgocallback;runtime.cgocallbackg;runtime.cgocallbackg;"
                r"runtime.cgocallbackg1;_cgoexp_\w+;main.calledBack")
        stacks = self.stacks("dwarf", build(*flags, cgo="-O2 -fno-omit-frame-pointer"))
        self.assert_only(stacks, "c_leaf", rf"{to_c};runtime.asmcgocall;(_cgo_\w+;|)in_c")
        from_go = {s: n for s, n in stacks.items() if "main.callsC" in s}
        self.assert_only(from_go, "main.burn", f"{to_c};runtime.systemstack_switch;{back}")
        from_c = {s: n for s, n in stacks.items() if "main.callsC" not in s}
        self.assert_only(from_c, "main.burn", f"(.*;|)c_thread;calledBack;crosscall2;{back}", 1)
        self.assertEqual([s for s in from_c if "main.burn" in s and "c_thread" not in s], [])

    def check_agreement(self, app):
        """With Go's own profiler, in one run: each hot function's share, and each call's."""
        # On a busy machine its signal comes with that of preemption, and it blames the handler.
        env = {"GODEBUG": "asyncpreemptoff=1"}
        ours = self.stacks("dwarf", app, "phases", "cpu.pprof", env=env)
        theirs = collections.Counter()
        for trace in go("tool", "pprof", "-traces", self.dir / "cpu.pprof").split("-+-")[1:]:
            if match := re.search(r"([\d.]+)(m?s) +(.*)", trace, re.S):
                frames = re.findall(r"^ *([a-z]\S+)", match[3], re.M)
                theirs[";".join(reversed(frames))] += float(match[1]) * (1, 1000)[match[2] == "s"]

        def shares(stacks):
            parts = collections.Counter()
            for stack, weight in stacks.items():
                frames = stack.removeprefix("runtime.goexit;").split(";")
                for part in {frames[-1], *zip(frames, frames[1:])}:
                    parts[part] += 100 * weight / sum(stacks.values())
            return parts

        ours, theirs = shares(ours), shares(theirs)
        self.assertGreater(theirs["main.heavy", "main.leaf"], 40)
        for part in ours.keys() | theirs.keys():
            self.assertAlmostEqual(ours[part], theirs[part], delta=3, msg=part)
