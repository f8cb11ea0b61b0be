"""Names for generated code: perf maps as they are written, and the real runtimes."""

import functools
import os
import platform
import re
import signal
import subprocess
import time
import unittest

import harness
import recorded
from harness import need_tool, workload
from jitted import WORKLOADS, JitCase, java_classes
from naming import NO_CACHE, UNKNOWN
from stepping import Stepped

CALLS = ("main", "outer", "middle", "inner")


class Maps(JitCase):
    def run_steps(self, *steps, binary="[anon]"):
        self.sample(NO_CACHE, "--", workload("generated.c"), *steps)
        self.remove_maps()
        return self.names(binary)

    def test_as_runtimes_and_people_write_them(self):
        name = "Lazy:*Hot; one é (int, int) a.js:1"
        forms = ("50000a00 b0 {}\n", "0x0000000050000a00 0x00000000000000b0 {}\n",
                 "\r\n\r\n0X50000A00 B0 {}\r\n\r\n", "# a title\n  50000a00\tb0\t{} \n")
        for form in forms:
            with self.subTest(form):
                text = f"50000900 100 decoy_before\n{form.format(name)}50000ab0 50 decoy_after\n"
                self.assertEqual(list(self.run_steps("anon", f"say={text}", "run=10")), [name])

    def test_a_map_that_is_written_at_exit(self):
        self.assert_hot(self.run_steps("anon", "run=0", "say=50000000 100 hot_late\n"), "hot_late")

    def test_a_half_written_last_line_is_no_name(self):
        steps = ("anon", "say=50000000 100 hot_whole\n50000100 100 hot_ha", "run=0", "run=1")
        self.assert_hot(self.run_steps(*steps), "hot_whole", UNKNOWN)

    def test_a_line_written_in_two_parts(self):
        steps = ("anon", "say=50000000 100 hot_ha", "run=0", "say=lves\n")
        self.assert_hot(self.run_steps(*steps), "hot_halves")

    def test_code_that_no_line_covers(self):
        self.assert_nameless(self.run_steps("anon", "say=50000000 100 decoy_before\n", "run=1"))
        self.assertIn("no perf map names", self.summary("-l"))

    def test_a_later_line_replaces_an_earlier_one(self):
        steps = ("anon", "say=50000000 200 hot_old\n50000000 100 hot_new\n", "run=0")
        self.assert_hot(self.run_steps(*steps), "hot_new")

    def test_each_sample_has_the_name_of_its_time(self):
        steps = ("anon", "say=50000000 100 hot_old\n", "run=0", "say=50000100 1 seen\n", "pause",
                 "say=50000000 100 hot_new\n", "pause", "run=0", "run=0")
        recorder = self.start_sampling("--", workload("generated.c"), *steps)
        self.await_file()
        for word in (b"seen", b"hot_new"):
            self.expect(recorder, "paused")
            harness.wait_until(
                lambda: any(word in note.bytes for note in self.load().of(recorded.JIT_LINES)),
                "the line is recorded")
            self.tell(recorder)
        self.finish(recorder)
        counts = self.names("[anon]")
        self.assert_hot(counts, "hot_old", "hot_new")
        self.assertGreater(counts["hot_new"], counts["hot_old"])

    def test_code_in_a_memfd_or_a_shared_file(self):
        for place in ("memfd", "file"):
            steps = (place, "say=50000000 100 hot_one\n", "run=0")
            self.assert_hot(self.run_steps(*steps, binary=None), "hot_one")

    def test_a_child_has_its_parents_code_and_its_own(self):
        steps = ("anon", "say=50000000 100 hot_parent\n", "fork", "say=50000100 100 hot_child\n")
        self.assert_hot(self.run_steps(*steps, "run=0", "run=1"), "hot_parent", "hot_child")

    def test_keep_last_holds_what_a_child_inherited(self):
        steps = ("anon", "say=50000000 100 hot_parent\n", "fork", "say=50000100 100 hot_child\n")
        command = ("--", workload("generated.c"), *steps, "pause", "run=0", "run=1")
        recorder = self.start_dialogue(self.start_recorder, "--keep-last=400ms", *command)
        self.expect(recorder, "paused")

        def has_aged_out():
            snapshot = self.dir / f"session.dat.{len(list(self.dir.glob('session.dat.*'))) + 1}"
            recorder.send_signal(signal.SIGUSR2)
            self.await_file(snapshot.name)
            time.sleep(0.1)
            return not self.load(snapshot.name).of(recorded.FORK)

        harness.wait_until(has_aged_out, "the fork is no longer held")
        self.finish(recorder)
        self.assertLessEqual({"hot_parent", "hot_child"}, set(self.names("[anon]")))

    def test_a_map_in_a_container(self):
        self.need_namespaces()
        script = 'mount -t tmpfs none /tmp && exec ./app anon "$0" pause run=0'
        self.install(workload("generated.c"))
        unshare = ("unshare", "-mpf", "--mount-proc", "sh", "-c", script)
        recorder = self.start_sampling("--", *unshare, "say=50000000 100 hot_inside\n")
        self.expect(recorder, "paused")
        self.await_file()
        harness.wait_until(lambda: self.load().of(recorded.JIT_LINES), "the line is recorded")
        self.finish(recorder)
        self.assert_hot(self.names("[anon]"), "hot_inside")


@functools.cache
def python(version):
    """The first on PATH that runs and has trampolines; a version manager's shim may not."""
    probe = ("-c", "import sys, sysconfig; print(sys.executable);"
             "assert sysconfig.get_config_var('PY_HAVE_PERF_TRAMPOLINE')")
    for folder in os.get_exec_path():
        path = os.path.join(folder, f"python{version}")
        if os.access(path, os.X_OK):
            result = subprocess.run([path, *probe], capture_output=True, text=True)
            if result.returncode == 0:
                return result.stdout.strip()
    raise unittest.SkipTest(f"python{version} is not installed")


class Runtimes(JitCase):
    def assert_nested(self, entries, *calls):
        """In the last call, a stack has just these calls in order, or else is marked."""
        complete = truncated = 0
        for stack, samples in self.folded("--no-inline").items():
            found = tuple(call for frame in stack for call in calls if call in frame)
            if calls[-1] in found and stack[1] == "[truncated]":
                truncated += samples
            elif calls[-1] in found:
                self.assertEqual(found, calls, stack)
                self.assertIn(stack[1], entries)
                complete += samples
        self.assertGreater(complete, max(20, 10 * truncated))

    def assert_no_caller_is_skipped(self, spelling, *unnamed):
        """Of a program that is mostly prologues and epilogues. `unnamed` may stand for a caller."""
        calls, complete, truncated = [spelling.format(call) for call in CALLS], 0, 0
        for stack, samples in self.folded("--no-inline").items():
            depth = next((i for i, call in enumerate(calls) if re.search(call, stack[-1])), 0)
            if depth and stack[1] != "[truncated]":
                callers = [frame for frame in stack[:-1] if not frame.startswith("Builtins_")]
                for call, frame in zip(calls, callers[-depth:]):
                    self.assertTrue(frame in unnamed or re.search(call, frame), stack)
                complete += samples
            truncated += samples * (depth and stack[1] == "[truncated]")
        self.assertGreater(complete, 100)
        if platform.machine() == "x86_64":
            self.assertLess(truncated, 0.05 * complete)

    def check_python(self, version):
        command = (python(version), "-X", "perf", WORKLOADS / "nested.py")
        calls = ("py::<module>:", "py::outer:", "py::middle:", "py::inner:")
        # With the recorder's own frames too, each function must still be there once.
        for ours in (("--no-interpreters",), ()):
            self.sample(NO_CACHE, "-g", *ours, "--", *command)
            self.assert_nested(["_start", "[no Python frames]"], *calls)
            summary = self.summary("-l")
            self.assertRegex(summary, r"nearest Python function binary .*\d+ py::inner:")
            self.assertNotIn("To name Python", summary)

    def test_python_3_12(self):
        self.check_python("3.12")

    def test_python_3_13(self):
        self.check_python("3.13")

    def test_python_without_interpreters_or_without_stacks(self):
        for ours, its in ((("-g", "--no-interpreters"), ()), ((), ("-X", "perf"))):
            self.sample(NO_CACHE, *ours, "--", python("3.12"), *its, WORKLOADS / "nested.py")
            self.assertIn("To name Python functions, record with kprof-record -g", self.summary())

    def test_node(self):
        need_tool("node")
        flags = ("--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining")
        self.sample(NO_CACHE, "-g", "--", "node", *flags, WORKLOADS / "nested.js")
        self.assert_nested(["_start"], "outer /", "middle /", "inner /")
        self.assertNotIn("To name JavaScript", self.summary())

    def test_node_in_prologues_and_epilogues(self):
        need_tool("node")
        flags = ("--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining")
        for *tier, turns in ((10**7,), ("--no-opt", "--no-sparkplug", 10**6)):
            node = ("node", *flags, *tier, WORKLOADS / "calls.js", turns)
            self.sample(NO_CACHE, "-g", "-F", "4000", "--", *node)
            self.remove_maps()
            self.assert_no_caller_is_skipped("[*^~]{} /")

    def test_node_without_its_flags(self):
        need_tool("node")
        self.sample(NO_CACHE, "--", "node", WORKLOADS / "nested.js")
        self.assertIn("start node under kprof-record --jit", self.summary())
        self.assert_nameless(self.names("[anon]"))

    def run_java(self, *flags):
        java = ("java", "-cp", java_classes(), "-XX:+UnlockDiagnosticVMOptions")
        self.sample(NO_CACHE, "-g", "--", *java, *flags, "Nested")

    def test_java(self):
        compiled = ("-Xcomp", "-XX:CompileCommand=compileonly,Nested::*", "-XX:-Inline")
        self.run_java("-XX:+PreserveFramePointer", "-XX:+DumpPerfMapAtExit", *compiled,
                      "-XX:TieredStopAtLevel=1")
        calls = (f"Nested.{name}(" for name in ("main", "outer", "middle", "inner"))
        self.assert_nested(["clone", "__clone", "clone3", "__clone3", UNKNOWN], *calls)
        self.assertNotIn("To name Java methods", self.summary())

    def test_java_in_prologues_and_epilogues(self):
        java = ("java", "-cp", java_classes(), "-XX:+UnlockDiagnosticVMOptions", "-XX:-Inline",
                "-XX:+PreserveFramePointer", "-XX:+DumpPerfMapAtExit", "-Xbatch")
        for compiler in ("-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"):
            self.sample(NO_CACHE, "-g", "-F", "4000", "--", *java, compiler, "Calls", 2 * 10**7)
            self.remove_maps()
            self.assert_no_caller_is_skipped(r"Calls\.{}\(", "Interpreter")

    def test_java_without_one_of_its_flags(self):
        for flag in ("-XX:+PreserveFramePointer", "-XX:+DumpPerfMapAtExit"):
            self.run_java(flag)
            self.assertIn("start java under kprof-record --jit", self.summary())


class EveryInstruction(JitCase):
    """The judge is the list of calls that a stepper saw, which tells recursive callers apart."""

    def judge(self, command):
        """For each instruction of generated code, whether its stack is complete."""
        run = Stepped(self, 1500, *command, settle_ms=100)
        for step, stack in zip(run.steps, run.stacks(copy=True, code=True)):
            if not re.search(r"Calls\.|calls\.js|^Builtins_|^Interpreter$|adapters", stack.names[0]):
                continue
            # HotSpot's interpreter also calls by a push and a jump, which the stepper misses.
            callers = zip(stack.addresses[1:], stack.names[1:])
            found = [address + 1 for address, name in callers if name != "Interpreter"]
            true = [at for at in step.returns if run.name_at(at) != "Interpreter"]
            self.assertEqual(found[: len(true)], true[: len(found)], (command, stack))
            # A longer one has met the end of the stepper's small stack copy.
            yield stack.is_complete or len(stack.names) > 4

    def check(self, *command):
        if platform.machine() != "x86_64":
            self.skipTest("needs x86-64")
        verdicts = []
        # The stepper may find the thread in the runtime's own code, as when it compiles.
        for _ in range(8):
            verdicts += self.judge(command) if len(verdicts) < 140 else []
        self.assertGreaterEqual(len(verdicts), 140)
        self.assertGreater(sum(verdicts), 0.95 * len(verdicts), command)

    def test_node(self):
        need_tool("node")
        node = ("node", "--perf-basic-prof", "--interpreted-frames-native-stack",
                "--no-turbo-inlining", "--no-concurrent-recompilation", "--no-maglev")
        for *tier, turns in ((10**6,), ("--no-opt", 10**5), ("--no-opt", "--no-sparkplug", 1)):
            self.check(*node, *tier, WORKLOADS / "calls.js", turns, "step")

    def test_java(self):
        java = ("java", "-cp", java_classes(), "-XX:+UnlockDiagnosticVMOptions", "-XX:-Inline",
                "-XX:+PreserveFramePointer", "-XX:+DumpPerfMapAtExit", "-Xbatch")
        mixed = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*::middle")
        for flags in (("-XX:TieredStopAtLevel=1",), ("-XX:-TieredCompilation", *mixed)):
            self.check(*java, *flags, "Calls", 10**5, "step")
