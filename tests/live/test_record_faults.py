"""The recorder is killed, stopped or cannot write: what it wrote holds, and loss is counted."""

import contextlib
import os
import pathlib
import re
import resource
import select
import signal
import subprocess
import time

import harness
import recorded
from recorded import puppet

NOISY = ("-g", "-F", "4000")


def peak_memory(pid):
    return 1024 * int(
        re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]
    )


class Faults(recorded.RecordCase):
    def test_a_killed_recorder_leaves_its_samples_and_a_running_target(self):
        recorder = self.start_dialogue(
            self.start_recorder, "-g", "--", puppet(), "spin=100", "pause", "pause"
        )
        self.expect(recorder, "paused")
        self.await_samples(puppet())
        recorder.kill()
        recorder.wait()
        self.tell(recorder)
        self.expect(recorder, "paused")
        run = self.load()
        self.assertIsNone(run.end)
        self.assertTrue(run.samples_in(puppet())[0].stack)
        self.assertIn(recorded.build_id(puppet()), [i.build_id for i in run.identities.values()])

    def assert_fails_once(self, result, pattern):
        self.assertEqual(len(re.findall(pattern, result.stderr)), 1, result.stderr)
        self.assertIn("paused", result.stdout, "the target ran to its end")

    def test_the_file_size_limit(self):
        limit = recorded.limited(resource.RLIMIT_FSIZE, 3 << 20)
        command = ("--", puppet(), "churn=400", "pause")
        result = self.record("--no-buildid-cache", *NOISY, *command, status=125, **limit)
        self.assert_fails_once(result, "cannot write session.dat: File too large\n.*ulimit -f")
        # Where no CPU is free, most of the timer's stops land in churn's call for the time.
        run = self.load()
        self.assertGreater(len(run.samples_in(puppet()) + run.samples_in("[vdso]")), 10)

    def test_a_full_disk(self):
        result = self.record("-o", "/dev/full", "--", puppet(), "spin=50", "pause", status=125)
        self.assert_fails_once(result, "No space left on device\n.*free some space")

    def open_fifo(self, name="fifo"):
        os.mkfifo(self.dir / name)
        reader = open(os.open(self.dir / name, os.O_RDONLY | os.O_NONBLOCK), "rb")
        os.set_blocking(reader.fileno(), True)
        self.addCleanup(reader.close)
        return reader

    def test_the_reader_dies(self):
        reader = self.open_fifo()
        recorder = self.start_dialogue(
            self.start_recorder, "-o", "fifo", "--", puppet(), "pause", "pause"
        )
        self.expect(recorder, "paused")
        reader.close()
        while "cannot write fifo: Broken pipe" not in (line := recorder.stderr.readline()):
            self.assertTrue(line)
        self.tell(recorder)
        self.expect(recorder, "paused")
        self.finish(recorder, 125)

    def test_a_stalled_reader_costs_counted_samples_and_bounded_memory(self):
        program, event = self.watchpoint()
        reader = self.open_fifo()
        arguments = ("-o", "fifo", "-g", "-e", f"{event},cpu-clock/freq=4000/", "--", program)
        recorder = self.start_dialogue(
            self.start_recorder, *arguments, "churn=1500", "hit=100000", "pause"
        )
        self.expect(recorder, "paused")
        rings = 33 * os.cpu_count() << 20
        if not harness.is_sanitized():
            self.assertLess(peak_memory(recorder.pid), rings + (64 << 20))
        self.tell(recorder)
        run = recorded.Recording(reader.read())
        self.finish(recorder)
        hits, clock = run.events.values()
        kept = [s for s in run.samples if s.event is hits]
        self.assertEqual(len(kept) + hits.lost + hits.dropped_samples, 100000)
        self.assertGreater(clock.dropped_stacks, 0)
        self.assertEqual(
            sum(s.stack is None for s in run.samples), hits.dropped_stacks + clock.dropped_stacks
        )
        self.assertIn("dropped as the output fell behind", self.said)

    def test_a_slow_snapshot_drops_nothing(self):
        reader = self.open_fifo("session.dat.1")
        steps = ("churn=30", "pause", "churn=250", "pause")
        recorder = self.start_dialogue(
            self.start_recorder, "--keep-last", "1h", "-m8M", *NOISY, "--", puppet(), *steps
        )
        self.expect(recorder, "paused")
        recorder.send_signal(signal.SIGUSR2)
        harness.wait_until(lambda: select.select([reader], [], [], 0)[0], "the snapshot begins")
        self.tell(recorder)
        self.expect(recorder, "paused")
        self.assertTrue(recorded.Recording(reader.read()).end)
        self.finish(recorder)
        self.assertNotIn("dropped", self.said)

    def test_a_second_ctrl_c_ends_a_stalled_recorder(self):
        self.open_fifo()
        target = self.start(puppet(), "churn=99999")
        recorder = self.start_recorder("-o", "fifo", *NOISY, "-p", target.pid)
        threads = pathlib.Path(f"/proc/{recorder.pid}/task")

        def is_stalled():
            with contextlib.suppress(OSError):
                return any("pipe_write" in path.read_text() for path in threads.glob("*/wchan"))

        if not pathlib.Path("/proc/self/wchan").exists():
            self.skipTest("the kernel does not say where a thread waits")
        harness.wait_until(is_stalled, "its write stalls")
        recorder.send_signal(signal.SIGINT)
        with self.assertRaises(subprocess.TimeoutExpired):
            recorder.wait(0.3)
        harness.wait_until(
            lambda: recorder.send_signal(signal.SIGINT) or recorder.poll(), "it ends"
        )
        self.assertEqual(recorder.returncode, -signal.SIGINT)

    def run_frozen(self, arguments, program, frozen_steps, later_steps=()):
        """The recorder is stopped during `frozen_steps`."""
        steps = ("pause", *frozen_steps, "pause", *later_steps)
        recorder = self.start_dialogue(self.start_recorder, *arguments, "--", program, *steps)
        self.expect(recorder, "paused")
        self.freeze(recorder)
        self.tell(recorder)
        self.expect(recorder, "paused")
        recorder.send_signal(signal.SIGCONT)
        return recorder

    def test_samples_and_loss_add_up_after_a_stop(self):
        program, event = self.watchpoint()
        self.finish(self.run_frozen(("-m", "4", "-e", event), program, ["hit=20000"], ["hit=10"]))
        run = self.load()
        self.assertGreater(run.events[0].lost, 0)
        self.assertEqual(len(run.samples) + run.events[0].lost, 20010)
        self.assertIn(f"{run.events[0].lost:,} lost", self.said)

    def test_lost_mappings_leave_a_gap_and_are_read_again(self):
        steps = [f"map={8000 * os.cpu_count()}", "name=during", "spin=50"]
        recorder = self.run_frozen((), puppet(), steps, ["name=after", "spin=50"])
        harness.wait_until(lambda: self.load().of(recorded.GAP_END), "the gap is noted")
        self.finish(recorder)
        run = self.load()
        (begin,), (end,) = run.of(recorded.GAP_BEGIN), run.of(recorded.GAP_END)
        inside = [r for r in run.records if begin.time < r.time < end.time]
        self.assertEqual({r.kind for r in inside}, {recorded.SAMPLE})
        self.assertIn("after", {s.comm for s in run.samples_in(puppet()) if s.time > end.time})
        self.assertIn("mapping records were lost", self.said)

    def test_lost_switches_are_noted_and_counted(self):
        self.finish(
            self.run_frozen(("--off-cpu", "--call-graph=none", "-m4"), puppet(), ["bounce=5000"])
        )
        run = self.load()
        self.assertTrue(run.of(recorded.SWITCHES_LOST))
        self.assertGreater(run.events[1].lost, 1000)
        counts = f"{run.events[0].lost:,} lost, {run.events[1].lost:,} records of waits lost"
        self.assertIn(counts, self.said)

    def test_a_wait_is_found_again_after_switches_were_lost(self):
        arguments = ("--off-cpu", "--call-graph=none", "-m4")
        recorder = self.run_frozen(arguments, puppet(), ["bounce=5000"])

        def is_known_to_wait():
            run = self.load()
            since = max((note.other_time for note in run.of(recorded.SWITCHES_LOST)), default=0)
            return since and [s for s in run.of(recorded.SWITCH) if s.time >= since]

        harness.wait_until(is_known_to_wait, "the paused target is accounted for")
        self.finish(recorder)

    def test_two_recorders_share_a_folder_and_a_cache(self):
        names = {"one", "two"}
        recorders = [self.start_recorder("--", puppet(), f"name={n}", "spin=100") for n in names]
        for recorder in recorders:
            self.finish(recorder)
        runs = [self.load(path.name) for path in self.dir.iterdir()]
        self.assertEqual([bool(run.end) for run in runs], [True, True])
        self.assertEqual({run.samples_in(puppet())[-1].comm for run in runs}, names)
        (cached,) = self.home.glob(".debug/**/puppet/*/elf")
        self.assertEqual(cached.read_bytes(), pathlib.Path(puppet()).read_bytes())

    def test_four_recorders_in_one_folder_each_say_where_theirs_is(self):
        recorders = {}
        for name in "abcd":
            steps = ("--", puppet(), f"name={name}", "spin=20", "pause")
            recorders[name] = self.start_dialogue(self.start_recorder, *steps)
            self.expect(recorders[name], "paused")
        for name, recorder in recorders.items():
            self.finish(recorder)
            run = self.load(re.search(r" in (\S+); next", self.said)[1])
            self.assertEqual(run.samples_in(puppet())[-1].comm, name)
        self.record("--", "true")
        self.assertEqual(len(list(self.dir.iterdir())), 4, "later, .old is replaced as ever")

    def test_a_start_that_fails_late_replaces_nothing(self):
        if harness.is_sanitized():
            self.skipTest("a sanitizer needs more address space")
        for name in ("session.dat", "session.dat.old"):
            (self.dir / name).write_text(name)

        def leave_no_room_for_a_thread():
            resource.setrlimit(resource.RLIMIT_STACK, (1 << 30, 1 << 30))
            resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29))

        options = {"status": 125, "preexec_fn": leave_no_room_for_a_thread}
        said = self.record("-m", "8", "--", "touch", "ran", **options).stderr
        self.assertIn("cannot start a thread", said)
        files = {path.name: path.read_text() for path in self.dir.iterdir()}
        self.assertEqual(files, {name: name for name in ("session.dat", "session.dat.old")})

    def test_a_stalled_reader_does_not_keep_it_from_ending(self):
        target = self.start_dialogue(self.start, puppet(), "pause", "churn=300", "pause")
        self.expect(target, "paused")
        endings = {
            signal.SIGTERM: ("-p", target.pid),
            signal.SIGHUP: ("--keep-last", "1h", "-p", target.pid),
            None: ("--duration", "1", "--", puppet(), "churn=99999"),
        }
        recorders = {}
        for number, arguments in endings.items():
            self.open_fifo(f"fifo{number}")
            recorders[number] = self.start_recorder("-o", f"fifo{number}", *NOISY, *arguments)
            while number and "Ctrl-C stops" not in (line := recorders[number].stderr.readline()):
                self.assertTrue(line)
        self.tell(target)
        self.expect(target, "paused")
        for number, recorder in recorders.items():
            recorder.send_signal(number or 0)
        for recorder in recorders.values():
            self.finish(recorder, 125)
            self.assertIn("its reader has been stalled", self.said)

    def test_descriptors_do_not_pile_up_with_new_binaries(self):
        script = (
            f"for i in $(seq 300); do cp {puppet()} app$i; ./app$i spin=1; done; {puppet()} pause"
        )
        recorder = self.start_dialogue(self.start_recorder, "--", "sh", "-c", script)
        self.expect(recorder, "paused")

        def held():
            time.sleep(0.05)
            return len(os.listdir(f"/proc/{recorder.pid}/fd")) - 4 * os.cpu_count()

        harness.wait_until(lambda: held() < 40, "it lets go of them")
        self.finish(recorder)
