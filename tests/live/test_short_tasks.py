"""Tasks that live for about one period get their true shares, or a note that says what is missing."""

import harness
import recorded
from harness import NOBODY

TASKS = 400
TASK_NS = 1_400_000


class ShortTasks(recorded.RecordCase):
    def profile(self, kind, *flags, attached=False, user=None):
        """The time in early() and in late(), and the report."""
        command = (harness.workload("brief.c"), kind, TASKS)
        if attached:
            target = self.start_dialogue(self.start, *command, user=user)
            self.expect(target, "paused")
            recorder = self.start_recorder(*flags, "-p", target.pid, user=user)
            self.await_file()
            self.tell(target)
            self.finish(recorder)
        else:
            self.record(*flags, "--", *command, user=user)
        report = self.report("--no-perf-data", "-l", "--top", "0", user=user)
        periods = {s["name"]: s["period"] for s in harness.binaries(report)["brief"]["symbols"]}
        return periods.get("early", 0), periods.get("late", 0), report

    def check_shares(self, *flags, user=None):
        for kind, attached in (("threads", True), ("processes", False)):
            with self.subTest(kind):
                early, late, report = self.profile(kind, *flags, attached=attached, user=user)
                self.assertAlmostEqual(early / (early + late), 5 / 14, delta=0.07)
                self.assertAlmostEqual((early + late) / (TASKS * TASK_NS), 1, delta=0.15)
                self.assertGreater(report["cpu_ns"], TASKS * TASK_NS)

    def test_by_cpu_with_privilege(self):
        self.need_system_wide()
        self.check_shares("-g")

    def test_faster_without(self):
        self.need_confinement()
        self.check_shares(user=NOBODY)

    def test_other_programs_stay_out(self):
        self.need_system_wide()
        self.start(recorded.puppet(), "spin=99999")
        self.profile("processes")
        self.assertEqual({sample.comm for sample in self.load().samples}, {"brief"})

    def test_at_a_fixed_rate_the_summary_says_what_is_missing(self):
        self.need_confinement()
        _, _, report = self.profile("threads", "-F", "499", attached=True, user=NOBODY)
        self.assertGreater(report["cpu_ns"], TASKS * TASK_NS)
        self.assertRegex(" ".join(report["notes"]), r"is missing.* 40\d threads that ended")
