"""--off-cpu from end to end: each wait gets its true time and its own stack."""

import pathlib

from harness import NOBODY, Case, counts_by_binary, parse_folded, workload

EVENT = "offcpu-time"


class Waits(Case):
    user = None

    def waits(self, case, *flags):
        """Nanoseconds by stack, and what the workload measured itself."""
        scope = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
        if scope.exists() and int(scope.read_text()) > 1:
            self.skipTest("Yama forbids reading a blocked thread's stack")
        printed = self.record("--off-cpu", *flags, "--", workload("waits.c"), case, user=self.user)
        measured = {name: int(ns) for name, ns in map(str.split, printed.stdout.splitlines())}
        return self.folded_time(), measured

    def folded_time(self, *flags):
        flags = ("--event", EVENT, "--no-inline", "--folded", "-", *flags)
        return parse_folded(self.convert(*flags, user=self.user).stdout)

    def under(self, stacks, function):
        return sum(ns for stack, ns in stacks.items() if function in stack)

    def test_each_wait_has_its_time_and_stack(self):
        stacks, measured = self.waits("three")
        callers = {"on_sleep": "main", "on_mutex": "waiter", "on_pipe": "waiter"}
        self.assertEqual(measured.keys(), callers.keys())
        for function, ns in measured.items():
            self.assertAlmostEqual(self.under(stacks, function), ns, delta=ns / 10, msg=stacks)
            for stack in (stack for stack in stacks if function in stack):
                self.assertEqual(stack[stack.index(function) - 1], callers[function])
                self.assertNotIn("[truncated]", stack)

    def test_outputs_agree(self):
        stacks, _ = self.waits("three")
        report = self.report(user=self.user)
        (event,) = (event for event in report["events"] if event["name"] == EVENT)
        self.assertEqual(event["period"], sum(stacks.values()))
        self.assertEqual(event["period"], report["threads"]["blocked_ns"])
        self.assertEqual(self.perf_counts(), counts_by_binary(report))
        self.assertIn("ready but preempted", self.convert(user=self.user).stdout)

    def test_perf_data_gives_the_same_stacks(self):
        stacks, _ = self.waits("many")
        self.assertEqual(self.folded_time("perf.data"), stacks)

    def test_time_filter_clips_a_wait(self):
        self.waits("three")
        early, late = (self.folded_time("--time", span) for span in (",0.2", "0.2,"))
        self.assertLessEqual(self.under(early, "on_sleep"), 200_000_000)
        self.assertEqual(early + late, self.folded_time())

    def test_cpus_share_all_of_the_threads_time(self):
        self.waits("three")
        whole, on_cpus = (self.report(*f, user=self.user) for f in ((), ("--cpu", "0-8191")))
        self.assertEqual(on_cpus["threads"], whole["threads"])

    def test_many_short_waits_do_not_outrank_a_long_one(self):
        stacks, _ = self.waits("many")
        self.assertIn("on_long_sleep", stacks.most_common(1)[0][0])
        for stack in stacks:
            self.assertFalse("on_short_sleeps" in stack and "on_long_sleep" in stack)

    def test_preemption_is_not_blocking(self):
        self.waits("preempted")
        times = self.report("--comm", "spinner", user=self.user)["threads"]
        self.assertGreater(times["preempted_ns"], 50_000_000)
        self.assertGreater(times["running_ns"], 100_000_000)
        self.assertLess(times["blocked_ns"], times["preempted_ns"] / 10)

    def test_a_thread_that_calls_exec_did_not_run_all_along(self):
        self.waits("exec")
        times = self.report(user=self.user)["threads"]
        self.assertLess(times["running_ns"], times["blocked_ns"] / 4)

    def test_intervals_share_a_long_wait(self):
        self.waits("three")
        for span in (",", "0.4,0.55"):
            flags = ("--by", "time", "--event", EVENT, "--time", span)
            event = self.report(*flags, user=self.user)["events"][-1]
            rows = event["by"]
            for key in ("samples", "period"):
                self.assertEqual(sum(row[key] for row in rows), event[key])
            self.assertTrue(rows[len(rows) // 2]["period"])
            for row in rows:
                self.assertLessEqual(row["period"], 2 * (row["to_ns"] - row["from_ns"]), "2 threads")
        self.assertEqual(rows[-1]["to_ns"], 550_000_000)

    def test_an_open_wait_counts_to_the_end(self):
        stacks, _ = self.waits("forever", "--duration", "1200ms")
        wall = self.report(user=self.user)["wall_ns"]
        self.assertAlmostEqual(self.under(stacks, "on_long_sleep"), wall, delta=wall / 4)


class Unprivileged(Waits):
    user = NOBODY
