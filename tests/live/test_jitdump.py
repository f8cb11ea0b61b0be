"""Names, lines and unwind information from a jitdump."""

import platform
import re
import signal
import time

import harness
import recorded
from harness import TESTS, need_tool, workload
from naming import NO_CACHE, NamesCase

JIT_CODE = 0x4B20


class Jitdump(NamesCase):
    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            self.skipTest("needs x86-64")

    def run_steps(self, *steps, options=()):
        self.sample(NO_CACHE, *options, "--", workload("jitdumper.c"), *steps)
        for dump in self.dir.glob("jit-*.dump"):
            dump.unlink()
        return self.names("[anon]")

    def test_each_sample_has_the_name_of_its_time(self):
        steps = ("load=0,hot_old", "run=0", "load=0,hot_new", "run=0", "run=0", "run=0")
        for first, last in (((), ()), (("hold",), ("pause", "flush"))):
            counts = self.run_steps(*first, *steps, *last)
            self.assertEqual(set(counts), {"hot_old", "hot_new"})
            self.assertGreater(counts["hot_new"], 1.5 * counts["hot_old"])
            self.assertNotIn("now and then", self.summary())

    def test_a_writer_that_buffers_is_waited_for(self):
        steps = ("hold", "load=0,hot_old", "run=0", "load=0,hot_new", "run=0", "pause", "flush")
        recorder = self.start_sampling("--", workload("jitdumper.c"), *steps)
        self.expect(recorder, "paused")
        self.await_file()
        harness.wait_until(lambda: self.load().blocks.count(recorded.ROUND) > 3, "some rounds have ended")
        self.finish(recorder)
        self.assertEqual(set(self.names("[anon]")), {"hot_old", "hot_new"})

    def test_moved_code_keeps_its_name(self):
        steps = ("load=0,hot_moved", "load=1,decoy_freed", "move=0,1", "load=0,hot_later")
        self.assert_hot(self.run_steps(*steps, "run=1", "run=0"), "hot_moved", "hot_later")

    def test_code_that_was_never_loaded(self):
        self.assert_nameless(self.run_steps("load=0,decoy_before", "move=2,1", "run=1"))

    def test_a_child_has_its_parents_code(self):
        self.assert_hot(self.run_steps("load=0,hot_parent", "fork", "run=0"), "hot_parent")

    def test_lines_and_unwind_information(self):
        self.run_steps("load=0,hot_one", "move=0,1", "run=1", options=("-g",))
        stacks = self.folded("--no-inline")
        self.assertEqual({s[-3:] for s in stacks if "hot_one" in s}, {("main", "run", "hot_one")})
        self.assertRegex(self.summary("--lines"), r"(9\d|100)\.\d+% \d+ f:11")

    def test_keep_last_holds_code_that_was_loaded_before_its_window(self):
        replaced = [f"load=1,decoy_{'x' * 300}"] * 3000
        steps = ("load=0,decoy_old", "load=0,hot_kept", *replaced, "fork", "pause", "run=0")
        recorder = self.start_sampling("--keep-last=400ms", "--", workload("jitdumper.c"), *steps)
        self.expect(recorder, "paused")

        def has_aged_out():
            snapshot = f"session.dat.{len(list(self.dir.glob('session.dat.*'))) + 1}"
            recorder.send_signal(signal.SIGUSR2)
            self.await_file(snapshot)
            time.sleep(0.1)
            return not self.load(snapshot).of(recorded.FORK)

        harness.wait_until(has_aged_out, "the fork is no longer held")
        self.finish(recorder)
        self.assertEqual(set(self.names("[anon]")), {"hot_kept"})
        self.assertLess(len(self.load().of(JIT_CODE)), len(replaced))

    def test_node(self):
        need_tool("node")
        flags = ("--perf-prof", "--no-turbo-inlining")
        script = TESTS / "workloads" / "nested.js"
        self.sample(NO_CACHE, "-g", "--", "node", *flags, script)
        self.assertRegex(self.names("[anon]").most_common(1)[0][0], r"inner .*nested\.js:2")
        self.assertRegex(self.summary("--lines"), rf"% \d+ {re.escape(str(script))}:3")
        self.assertNotIn("To name JavaScript", self.summary())
