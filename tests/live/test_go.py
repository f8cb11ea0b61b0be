"""Go programs, plain and stripped. runtimes.py has the builds that take longer."""

from golang import TRUNCATED, GoCase, build, in_signal_handler
from on_timer import need_timer

STRIPPED = "-ldflags=-s -w"


class Go(GoCase):
    def test_names_lines_and_inlined_calls(self):
        self.check_phases(build())
        self.check_phases(build(STRIPPED))

    def test_stack_switches(self):
        self.check_switches(build(STRIPPED))

    def test_every_instruction(self):
        self.check_every_instruction()

    def test_cgo_in_both_directions(self):
        self.check_cgo()

    def test_waits_in_the_scheduler(self):
        self.check_waits(build(STRIPPED))

    def test_agreement_with_gos_own_profiler(self):
        self.check_agreement(build(STRIPPED))

    def test_the_timer_crosses_the_switch_too(self):
        need_timer()
        self.record("--sampler=timer", "-F1000", "-g", "--", build(STRIPPED), "collect")
        marking = [stack for stack in self.folded() if "runtime.gcDrain" in stack]
        self.assertTrue(marking)
        for stack in marking:
            self.assertTrue("runtime.gcBgMarkWorker" in stack or in_signal_handler(stack), stack)

    def test_behind_a_script_the_stack_ends_at_the_switch(self):
        stacks = self.stacks("dwarf", "env", build(STRIPPED), "collect")
        for stack in stacks:
            if "runtime.gcBgMarkWorker.func2" in stack:
                self.assertRegex(stack, rf"^\{TRUNCATED};runtime.systemstack;")
        self.assertIn("make the Go program itself the command", self.summary())
