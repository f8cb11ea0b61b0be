"""The timer sampler: when it is chosen, and that its shares and names are true."""

import contextlib
import os
import shutil
import signal

import harness
import naming
import on_timer
import recorded
from harness import TESTS, parse_folded, workload
from on_timer import OnTimer, denying
from recorded import puppet


class Choice(OnTimer, recorded.RecordCase):
    def recorder(self, *arguments, under=(), status=0):
        command = (*under, harness.program("kprof-record"), *arguments)
        return self.run_command(*command, status=status).stderr

    def test_auto_falls_back_and_says_so_in_one_line(self):
        said = self.recorder("-g", "--", puppet(), "spin=100", under=denying("perf_event_open"))
        (note,) = (line for line in said.splitlines() if "timer" in line or "perf" in line)
        self.assertRegex(note, "timer sampler, without kernel stacks and hardware events.*seccomp")
        report = self.report()
        self.assertEqual((report["sampler"], report["events"][0]["name"]), ("timer", "cpu-clock"))
        self.assertIn("timer sampler", self.convert().stdout)

    def test_auto_prefers_perf_events(self):
        harness.need_perf_events(on_timer.USER)
        for arguments, sampler in (((), "perf"), (("--sampler", " Timer"), "timer")):
            self.assertNotIn("timer", self.recorder(*arguments, "--", "true"))
            self.assertEqual(self.report()["sampler"], sampler)

    def test_it_stands_in_for_nothing_else(self):
        for arguments in ("-a", "-b", "-d", "-C0", "-epage-faults", "-ecpu-clock:u"):
            said = self.recorder("--sampler=timer", arguments, "--", "touch", "ran", status=125)
            self.assertIn("need --sampler perf", said)
        self.assertIn("auto, perf or timer", self.recorder("--sampler=x", "true", status=125))
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_with_ptrace_denied_too_one_message_names_both(self):
        # LeakSanitizer needs ptrace too.
        self.env["ASAN_OPTIONS"] = "detect_leaks=0:exitcode=99"
        under = (*denying("perf_event_open"), *denying("ptrace"))
        said = self.recorder("--", "touch", "ran", under=under, status=125)
        self.assertRegex(said.splitlines()[0], "blocks perf_event_open.*blocks ptrace")
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_another_users_process(self):
        harness.need_root()
        said = self.record("-p", os.getpid(), status=125).stderr
        self.assertRegex(said, "blocks perf_event_open.*belongs to another user")


class Shares(OnTimer, naming.NamesCase):
    def weights(self, *flags):
        return parse_folded(self.convert("--no-perf-data", "--folded", "-", *flags).stdout)

    def measure(self, mode, milliseconds, rate=2500):
        """Each part's time by the samples, and by the threads' own CPU clocks."""
        # Other tests keep all CPUs busy, and this rate takes more than a plain thread's share.
        if os.geteuid() == 0:
            self.addCleanup(os.setpriority, os.PRIO_PROCESS, 0, os.nice(0))
            with contextlib.suppress(PermissionError):
                os.nice(-15)
        command = ("nice", "-n", 10, workload("shares.c"), mode, milliseconds)
        printed = self.record("-g", "-F", rate, "--", *command)
        truth = {name: int(ns) for name, ns in map(str.split, printed.stdout.splitlines())}
        stacks = self.weights("--weight", "period")
        return {name: sum(ns for s, ns in stacks.items() if name in s) for name in truth}, truth

    def check(self, found, truth, in_total=0.1, in_share=0.03):
        """Chance alone is off by under a point."""
        self.assertAlmostEqual(sum(found.values()) / sum(truth.values()), 1, delta=in_total)
        for name, ns in truth.items():
            share, true_share = found[name] / sum(found.values()), ns / sum(truth.values())
            self.assertAlmostEqual(share, true_share, delta=in_share, msg=(name, found, truth))

    def test_computing_system_calls_and_naps(self):
        found, truth = self.measure("mixed", 2500)
        # On a virtual machine a thread's clock charges a nap up to 30 us, of which perf events
        # find only a part on the CPU. So the truth lies between the time with and without that.
        most = truth["naps"]
        least = most - truth.pop("sleeps")
        del found["sleeps"]
        truth["naps"] = min(max(found["naps"], least), most)
        self.check(found, truth)

    def test_eight_busy_threads(self):
        self.check(*self.measure("busy-threads", 1000))

    def test_short_threads(self):
        if harness.has_thread_sanitizer():
            self.skipTest("under ThreadSanitizer, the recorder cannot keep up this rate")
        self.check(*self.measure("short-threads", 2500))

    def test_short_processes(self):
        # A process's first sample also carries its start-up, which the truth leaves out.
        self.check(*self.measure("short-processes", 2500), in_total=0.15, in_share=0.04)

    def test_a_program_in_step_with_the_rate(self):
        self.check(*self.measure("periodic", 2000, rate=2000))

    def test_the_compilers_stacks_are_complete(self):
        harness.need_tool("gcc")
        source = shutil.copy(TESTS / "workloads" / "puppet.c", self.dir)
        shutil.copy(TESTS / "workloads" / "spin.h", self.dir)
        self.record("-g", "--", "gcc", "-O2", "-D_GNU_SOURCE", "-c", source)
        stacks = self.report()["stacks"]
        # What a process uses while it exits has no stack, and grows when the machine is busy.
        exiting = sum(not sample.stack for sample in self.load().samples)
        self.assertGreater(stacks["complete"], max(30, 49 * (stacks["truncated"] - exiting)))
        self.assertGreater(stacks["complete"], 4 * exiting)

    def test_the_rate_is_lowered_for_many_busy_threads(self):
        command = (harness.program("kprof-record"), "--sampler=timer", "--duration=1.5")
        said = self.run_command(*command, "--", workload("unaware.c"), "crowd", 60)
        self.assertRegex(said.stderr, r"lowering the rate to \d+ Hz")


class Following(OnTimer, naming.NamesCase):
    def test_an_orphan_is_followed_and_reaped(self):
        script = f"({naming.named('hot_orphan')} spin &) | cat; sleep 0.1; {puppet()} pause"
        recorder = self.start_dialogue(self.start_recorder, "--", "sh", "-c", script)
        self.expect(recorder, "paused")
        children = self.run_command("ps", "-o", "comm=", "--ppid", recorder.pid).stdout
        self.assertNotIn("named", children)
        self.finish(recorder)
        self.assert_hot(self.names("named"), "hot_orphan")

    def test_delay_leaves_out_the_start_but_no_child(self):
        early, late = (naming.named(name) for name in ("hot_early", "hot_late"))
        script = f"{early} spin; {late} pause spin; true"
        recorder = self.start_dialogue(self.start_recorder, "--delay=1", "--", "sh", "-c", script)
        self.expect(recorder, "paused")
        harness.wait_until(lambda: self.load().of(recorded.COMM), "the delay is over")
        self.finish(recorder)
        self.assert_hot(self.names("named"), "hot_late")

    def test_a_plugin_that_is_rewritten_in_place_gets_its_own_names(self):
        first, second = (naming.named(name, *naming.SHARED) for name in ("hot_one", "hot_two"))
        plugin = self.install(first, "plugin.so")
        steps = (f"dl={plugin}", "pause", f"dl={plugin}")
        recorder = self.start_sampling("--", naming.named("hot_host"), *steps)
        recorder.stdout.readline()
        self.expect(recorder, "paused")
        harness.wait_until(lambda: list(self.home.glob(".debug/**/plugin.so/*/elf")), "it is kept")
        self.install(second, "plugin.so")
        self.finish(recorder)
        self.assert_hot(self.names("plugin.so"), "hot_one", "hot_two")

    def test_a_process_that_may_not_be_traced_keeps_its_share(self):
        run = self.recording("--", puppet(), "hide", "spin=100")
        self.assertIn("we may not trace puppet", self.said)
        self.assertGreater(sum(s.period for s in run.samples if not s.ip), 80_000_000)

    def test_time_while_the_recorder_is_stopped_is_not_made_up(self):
        steps = ("pause", "spin=700", "pause", "spin=100")
        recorder = self.start_dialogue(self.start_recorder, "--", puppet(), *steps)
        self.expect(recorder, "paused")
        harness.wait_until(lambda: self.load().records, "a round has passed")
        self.freeze(recorder)
        self.tell(recorder)
        self.expect(recorder, "paused")
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        self.assertLess(sum(s.period for s in self.load().samples), 150_000_000)
