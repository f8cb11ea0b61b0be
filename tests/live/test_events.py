"""Events in perf's spelling, on the real kernel."""

import pathlib
import re
import unittest

from harness import (NOBODY, Case, counts_by_binary, need_perf_events, need_root, need_tool,
                     program, symbols, workload)

TRACEFS = "/sys/kernel/tracing"
MOUNTED = f"mountpoint -q {TRACEFS} || mount -t tracefs nodev {TRACEFS}"
ABSENT = f"mount -t tmpfs none {TRACEFS} && mount -t tmpfs none /sys/kernel/debug"


def counts_workload():
    return workload("event_counts.c", "-no-pie")


def by_name(report):
    return {event["name"]: event for event in report["events"]}


class Events(Case):
    def address_of(self, symbol):
        need_tool("nm")
        table = self.run_command("nm", counts_workload()).stdout
        return re.search(rf"^(\w+) . {symbol}$", table, re.MULTILINE)[1]

    def need_breakpoints(self):
        if not pathlib.Path("/sys/bus/event_source/devices/breakpoint").exists():
            raise unittest.SkipTest("this kernel has no hardware breakpoints")

    def test_each_event_has_its_own_rate(self):
        events = "cpu-clock/freq=200/,task-clock/period=3000000/u,page-faults/period=1/"
        self.record("-c", "7", "-e", events, "-e", "minor-faults", "--", counts_workload(), 100)
        periods = {name: event["period"] / event["samples"]
                   for name, event in by_name(self.report()).items()}
        self.assertEqual(periods, {"cpu-clock/freq=200/": 5000000, "page-faults/period=1/": 1,
                                   "task-clock/period=3000000/u": 3000000, "minor-faults": 7})

    def test_every_member_of_a_group_is_sampled(self):
        self.record("-c", "1", "-e", "{page-faults,minor-faults,major-faults}:u", "--",
                    counts_workload())
        report = self.report()
        every, minor, _ = (event["samples"] for event in report["events"])
        self.assertGreater(minor, 10)
        self.assertGreaterEqual(every, minor)
        self.assertEqual(counts_by_binary(report), self.perf_counts())

    def test_modifiers_choose_the_privilege_level(self):
        need_root()
        self.record("-e", "cpu-clock:u,CPU-Clock:k", "--", counts_workload(), 200)
        user, kernel = ({row["path"] for row in e["binaries"]} for e in self.report()["events"])
        self.assertIn(counts_workload(), user)
        self.assertNotIn("[kernel.kallsyms]", user)
        self.assertIn("[kernel.kallsyms]", kernel)
        self.assertNotIn(counts_workload(), kernel)

    def test_breakpoints_count_every_hit(self):
        self.need_breakpoints()
        data, code = f"mem:0x{self.address_of('watched')}/8:w:u", f"mem:{self.address_of('called')}:x"
        self.record("-e", f"{data},{code}", "--", counts_workload())
        report = self.report("-l")
        self.assertEqual(symbols(report, event=0), {"main": 300})
        self.assertEqual(symbols(report, event=1), {"called": 200})

    def test_all_that_is_listed_can_be_recorded(self):
        for user in (None, NOBODY):
            lines = self.record("--list-events", user=user).stdout.splitlines()
            names = [line.split()[0] for line in lines if re.search(" (software|PMU)", line)]
            self.assertIn("cpu-clock", names)
            for name in names[:20]:
                self.record("-o", "/dev/null", "-e", name, "--", "true", user=user)

    def test_a_misspelt_name_gets_the_nearest_and_nothing_runs(self):
        result = self.record("-e", "page-fualts", "--", "touch", "ran", status=125)
        self.assertIn("did you mean 'page-faults'?", result.stderr)
        self.assertEqual(list(self.dir.iterdir()), [])


class Tracepoints(Case):
    def record_with(self, mounts, *arguments, **options):
        """Records in a mount namespace of its own, after the shell command `mounts`."""
        need_root()
        need_perf_events()
        need_tool("unshare", "mount")
        private = ("unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "-")
        if self.run_command(*private, "true", status=None).returncode:
            raise unittest.SkipTest("cannot mount in a private namespace")
        return self.run_command(*private, program("kprof-record"), *arguments, **options)

    def test_perf_prints_the_fields(self):
        events = "sched:sched_switch,syscalls:sys_*_close"
        self.record_with(MOUNTED, "-e", events, "--", counts_workload())
        self.assertEqual(list(by_name(self.report())),
                         ["sched:sched_switch", "syscalls:sys_enter_close", "syscalls:sys_exit_close"])
        with open(self.dir / "pipe.data", "wb") as pipe_form:
            self.convert("-o", "-", stdout=pipe_form)
        for path in ("perf.data", "pipe.data"):
            text = self.perf("script", "-i", path).stdout
            self.assertEqual(len(re.findall(r"sys_enter_close: fd: 0x0*7654\n", text)), 100)
            self.assertRegex(text, r"sched_switch: .*event_counts.* ==> ")

    def test_system_calls_count_in_user_mode(self):
        self.record_with(MOUNTED, "-e", "syscalls:sys_enter_close:u", "--", counts_workload())
        self.assertGreaterEqual(self.report()["events"][0]["samples"], 100)

    def test_they_are_listed(self):
        listing = self.record_with(MOUNTED, "--list-events").stdout
        self.assertRegex(listing, r"\nsched:sched_switch +tracepoint\n")

    def test_without_tracefs_it_says_how_to_mount_it(self):
        result = self.record_with(ABSENT, "-e", "sched:sched_switch", "--", "true", status=125)
        self.assertIn(f"mount -t tracefs nodev {TRACEFS}", result.stderr)
