"""The recorder's part of --off-cpu and --keep-last."""

import os
import pathlib
import signal
import time

import harness
import recorded
from harness import NOBODY
from recorded import puppet


def waits(run, tid):
    """(start, end) of each time that the thread was blocked."""
    found, since = [], None
    for switch in run.of(recorded.SWITCH, recorded.SWITCH_WIDE):
        if switch.tid != tid:
            continue
        if since:
            found.append((since, switch.time))
        is_blocked = switch.misc & recorded.SWITCH_OUT and not switch.misc & recorded.PREEMPTED
        since = switch.time if is_blocked else None
    return found + [(since, run.end.time)] * bool(since)


def times_blocked(pid):
    """By the kernel's own account."""
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


class OffCpu(recorded.RecordCase):
    def test_with_privilege_the_kernel_samples_each_wait(self):
        harness.need_root()
        run = self.recording("--off-cpu", "--", puppet(), "doze=200")
        event = run.events[1]
        self.assertEqual((event.name, event.is_off_cpu), ("offcpu-time", True))
        first = run.of(recorded.SWITCH)[0]
        self.assertFalse(first.misc & recorded.SWITCH_OUT, "it is accounted from its start")
        start, end = max(waits(run, first.tid), key=lambda wait: wait[1] - wait[0])
        self.assertGreaterEqual(end - start, 190e6)
        self.assertTrue([s for s in run.samples if s.event is event and s.time <= start][-1].stack)

    def test_without_privilege_the_stack_is_read_during_the_wait(self):
        self.need_confinement()
        arguments = ("--off-cpu", "--", puppet(), "pause")
        recorder = self.start_dialogue(
            self.start_recorder, *arguments, user=NOBODY, env={"K": "s3cr3t"}
        )
        (pid,) = self.expect(recorder, "paused")
        harness.wait_until(lambda: self.load().of(recorded.WAIT_STACK), "a stack is read")
        self.finish(recorder)
        run = self.load()
        note = [
            note
            for note in run.of(recorded.WAIT_STACK)
            if any(start <= note.other_time and note.time <= end for start, end in waits(run, pid))
        ][-1]
        self.assertTrue(any(m.start <= note.ip < m.end for m in run.of(recorded.MMAP2)))
        self.assertNotIn(b"s3cr3t", note.bytes)

    def test_a_thread_that_was_blocked_before_we_came(self, user=None):
        target = self.start_dialogue(self.start, puppet(), "pause", user=user)
        self.expect(target, "paused")
        harness.wait_until(lambda: recorded.state_of(target.pid) == "S", "it blocks")
        run = self.recording("--off-cpu", "-p", target.pid, "--duration", "0.6", user=user)
        ((start, end),) = waits(run, target.pid)
        self.assertEqual(end, run.end.time)
        self.assertGreaterEqual(start, int(run.host["start_time"]))
        if "Yama" not in self.said:
            self.assertEqual([note.tid for note in run.of(recorded.WAIT_STACK)], [target.pid])

    def test_the_same_for_a_plain_user(self):
        self.test_a_thread_that_was_blocked_before_we_came(NOBODY)

    def test_no_wait_is_made_up_for_a_child_that_is_not_followed(self):
        script = f"{puppet()} doze=400; true"
        run = self.recording("--off-cpu", "-i", "--delay", "0.2", "--", "sh", "-c", script)
        children = {fork.pid for fork in run.of(recorded.FORK) if not fork.misc}
        self.assertEqual(len(children), 1)
        self.assertFalse(children & {switch.pid for switch in run.of(recorded.SWITCH)})

    def test_a_thread_that_is_only_preempted_is_not_blocked(self):
        one_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
        target, _ = (
            self.start_dialogue(self.start, puppet(), "spin=1", "touch=1", "spin=99999", **one_cpu)
            for _ in range(2)
        )
        self.expect(target, "touched")
        before = times_blocked(target.pid)
        run = self.recording("--off-cpu", "-p", target.pid, "--duration", "0.8")
        self.assertTrue([s for s in run.of(recorded.SWITCH) if s.misc & recorded.PREEMPTED])
        # Nearly always 0, but the kernel may hold it up, as when it moves one of its pages.
        self.assertLessEqual(len(waits(run, target.pid)), times_blocked(target.pid) - before)


class KeepLast(recorded.RecordCase):
    def snapshot(self, recorder, number):
        recorder.send_signal(signal.SIGUSR2)
        self.await_file(f"session.dat.{number}")
        return self.load(f"session.dat.{number}")

    def test_each_snapshot_holds_only_the_late_phase_with_its_mappings(self):
        steps = ("memfd", "jit", "name=early", "spin=100", "name=late", "doze=1500", "pause")
        arguments = ("-g", "--keep-last", "1s", "--", puppet(), *steps, "spin=99999")
        recorder = self.start_dialogue(self.start_recorder, *arguments)
        (pid,) = self.expect(recorder, "paused")
        self.addCleanup(pathlib.Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)
        with open(f"/tmp/perf-{pid}.map", "w") as lines:
            lines.write("3 4 code\n")
        self.tell(recorder)
        runs = []
        for number in (1, 2, 3):
            time.sleep(0.6)
            runs.append(self.snapshot(recorder, number))
        recorder.terminate()
        self.finish(recorder, 128 + signal.SIGTERM)
        runs.append(self.load())
        for earlier, later in zip(runs, runs[1:]):
            start = int(later.host["start_time"])
            overlap = {s.time for s in earlier.samples if s.time >= start}
            self.assertEqual(overlap - {s.time for s in later.samples}, set())
        *snapshots, last = (run.end.time - int(run.host["start_time"]) for run in runs)
        self.assertEqual(snapshots, [10**9] * 3)
        # The past is let go at the last drain, which comes just after the command's end.
        self.assertTrue(0.7 * 10**9 < last <= 10**9, last)
        for run in runs:
            self.assertEqual({s.comm for s in run.samples}, {"late"})
            self.assertTrue(run.samples_in("/memfd:copy (deleted)")[0].stack)
            self.assertTrue(run.holds_file(puppet()))
            self.assertIn(b"3 4 code\n", [note.bytes[-9:] for note in run.of(recorded.JIT_LINES)])

    def test_snapshots_lose_no_samples(self):
        program, event = self.watchpoint()
        steps = ("pause", "hit=3000") * 3 + ("pause",)
        recorder = self.start_dialogue(
            self.start_recorder, "--keep-last", "1h", "-e", event, "--", program, *steps
        )
        for number in (1, 2, 3):
            self.expect(recorder, "paused")
            self.tell(recorder)
            self.assertGreaterEqual(
                len(self.snapshot(recorder, number).samples), 3000 * (number - 1)
            )
        self.finish(recorder)
        self.assertEqual(len(self.load().samples), 9000)

    def test_snapshots_of_a_device_go_to_the_default_name(self):
        (self.dir / "null").symlink_to(os.devnull)
        arguments = ("--keep-last", "1s", "-o", "null", "--", puppet(), "pause")
        recorder = self.start_dialogue(self.start_recorder, *arguments)
        self.expect(recorder, "paused")
        self.assertTrue(self.snapshot(recorder, 1).end)
        self.finish(recorder)

    def test_a_part_of_a_run_does_not_claim_all_its_cpu_time(self):
        for flags, is_whole in (("--keep-last=1h", 1), ("--keep-last=50ms", 0), ("--delay=50ms", 0)):
            run = self.recording(flags, "--", puppet(), "spin=100")
            self.assertEqual(run.end.cpu > 0, is_whole, flags)

    def test_counters_claim_no_time_from_before_the_delay(self):
        self.recording("-e", "cpu-clock", "--delay=200ms", "--", puppet(), "spin=300")
        report = self.report()
        self.assertLessEqual(report["events"][0]["time_enabled"], report["wall_ns"] + 50e6)

    def test_a_window_does_not_claim_the_counters_time_before_it(self):
        self.recording("-e", "cpu-clock", "--keep-last=50ms", "--", puppet(), "spin=100")
        self.assertEqual(self.report()["events"][0]["time_enabled"], 0)

    def test_processes_that_are_long_gone_are_forgotten(self):
        # In many sleeps, as a pause of the machine uses up only one.
        script = f"for i in 1 2 3; do {puppet(name='gone')} spin=10; done; " + "sleep 0.15; " * 8
        script += f"exec {puppet()} spin=30"
        run = self.recording("--keep-last", "300ms", "--", "sh", "-c", script)
        self.assertNotIn("gone", [os.path.basename(m.path) for m in run.of(recorded.MMAP2)])
        self.assertTrue(run.samples_in(puppet()))

    def test_a_thread_that_runs_as_the_window_begins_is_known_to(self):
        run = self.recording(
            "--off-cpu", "--keep-last", "100ms", "--duration", "0.8", "--", puppet(), "spin=99999"
        )
        start = int(run.host["start_time"])
        self.assertLessEqual(min(switch.time for switch in run.of(recorded.SWITCH)), start)

    def test_a_wait_that_began_before_the_window_is_kept(self):
        run = self.recording(
            "--off-cpu", "--keep-last", "300ms", "--duration", "1.5", "--", puppet(), "doze=99999"
        )
        (pid,) = {comm.pid for comm in run.of(recorded.COMM)}
        self.assertEqual(waits(run, pid)[-1][1], run.end.time)
        self.assertTrue(
            run.of(recorded.WAIT_STACK) or [s for s in run.samples if s.event.is_off_cpu]
        )
