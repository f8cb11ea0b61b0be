"""kprof-record with a command: what it records, and what the command sees of it."""

import json
import os
import pty
import resource
import shutil
import signal
import subprocess

import harness
import recorded
from harness import NOBODY
from recorded import puppet


class Samples(recorded.RecordCase):
    def test_a_command_is_sampled_from_its_own_binary(self):
        run = self.recording("-e", "cpu-clock", "-c", "1000000", "--", puppet(), "spin=200")
        self.assertGreater(len(run.samples_in(puppet())), 100)
        self.assertEqual([s for s in run.samples if s.mode == recorded.USER and not s.mapping], [])
        self.assertEqual({s.comm for s in run.samples}, {"puppet"})
        self.assertGreaterEqual(run.samples[0].time, int(run.host["start_time"]))
        self.assertEqual(run.host["target"], f"{puppet()} spin=200")
        self.assertEqual(run.blocks[:4], [recorded.HOST, recorded.EVENTS] * 2)
        self.assertTrue(run.end.command_ended)
        self.assertGreaterEqual(run.end.cpu, 190e6)
        counts = f"{len(run.samples):,} samples of cpu-clock, {run.events[0].lost} lost"
        self.assertRegex(self.said, f"{counts}.*next: kprof-convert\n")
        self.assertEqual((self.dir / "session.dat").stat().st_mode & 0o777, 0o600)

    def test_the_default_event_is_named(self):
        harness.need_perf_events()
        said = self.run_command(harness.program("kprof-record"), "--", "true").stderr
        name = self.load().events[0].name
        self.assertIn(name, ("cycles", "cpu-clock"))
        self.assertIn(f"of {name},", said)

    def test_each_touched_page_faults_once_at_its_address(self):
        result = self.record("-e", "page-faults", "-c", "1", "-d", "--", puppet(), "touch=500")
        start, page = int(result.stdout.split()[1]), resource.getpagesize()
        pages = range(start, start + 500 * page, page)
        self.assertEqual([s.addr for s in self.load().samples if s.addr in pages], list(pages))

    def test_a_breakpoint_hit_n_times_gives_n_samples(self):
        program, event = self.watchpoint()
        self.assertEqual(len(self.recording("-e", event, "--", program, "hit=1234").samples), 1234)

    def test_events_keep_their_own_rates_and_groups(self):
        events = "{cpu-clock/freq=500/,page-faults/period=10/},minor-faults"
        run = self.recording("-e", events, "-c", "100", "--", puppet(), "touch=1000", "spin=50")
        self.assertEqual(
            [(e.rate, e.leader) for e in run.events.values()], [(500, 0), (10, 0), (100, 2)]
        )
        counts = [sum(s.event is event for s in run.samples) for event in run.events.values()]
        self.assertGreater(counts[0], 0)
        self.assertTrue(95 <= counts[1] < 150 and 8 <= counts[2] < 15, counts)

    def test_two_hundred_busy_threads_all_appear(self):
        run = self.recording("-e", "cpu-clock", "--", puppet(), "busy=200", "join")
        self.assertEqual(len({s.tid for s in run.samples if s.tid != s.pid}), 200)

    def test_no_inherit_follows_threads_but_not_children(self):
        steps = ("--", puppet(), "busy=2", "join", "child=30")
        self.assertEqual(len({s.pid for s in self.recording(*steps).samples}), 2)
        run = self.recording("-i", *steps)
        self.assertEqual(len({s.pid for s in run.samples}), 1)
        if "new threads" not in self.said:
            self.assertEqual(len({s.tid for s in run.samples if s.tid != s.pid}), 2)

    def test_delay_leaves_out_the_start_but_not_its_mappings(self):
        run = self.recording("--delay", "500ms", "--", puppet(), "spin=20", "doze=600", "spin=200")
        self.assertGreaterEqual(
            run.samples_in(puppet())[0].time - run.of(recorded.COMM)[0].time, 5e8
        )

    def test_cpu_restricts_samples_but_not_mappings(self):
        harness.need_tool("taskset")
        if len(cpus := sorted(os.sched_getaffinity(0))) < 2:
            self.skipTest("needs two CPUs")
        command = ("--", "taskset", "-c", cpus[1], puppet(), "spin=50")
        confined = {"preexec_fn": lambda: os.sched_setaffinity(0, cpus[:1])}
        run = self.recording("-C", cpus[0], *command, **confined)
        self.assertEqual(run.samples_in(puppet()), [])
        self.assertIn(puppet(), [m.path for m in run.of(recorded.MMAP2)])
        run = self.recording("-C", cpus[1], *command, **confined)
        self.assertEqual({s.cpu for s in run.samples_in(puppet())}, {cpus[1]})

    def test_a_plain_user_is_told_that_the_kernel_is_left_out(self):
        self.need_confinement()
        for mode in ("none", "fp", "dwarf"):
            run = self.recording("--call-graph", mode, "--", puppet(), "spin=50", user=NOBODY)
            self.assertIn("user space only", self.said)
            self.assertEqual({s.mode for s in run.samples}, {recorded.USER})

    def test_without_ptrace_counters_start_at_the_exec(self):
        harness.need_perf_events()
        denied = (harness.workload("deny_call.c"), "ptrace", harness.program("kprof-record"))
        # LeakSanitizer needs ptrace itself.
        env = {"LSAN_OPTIONS": "detect_leaks=0"}
        result = self.run_command(*denied, "-v", "--", puppet(), "spin=50", env=env)
        self.assertIn("ptrace is denied", result.stderr)
        self.assertEqual({s.comm for s in self.load().samples_in(puppet())}, {"puppet"})
        self.run_command(*denied, "--", "no-such-command", status=127, env=env)
        self.assertFalse((self.dir / "session.dat.old").exists())


class Stacks(recorded.RecordCase):
    def test_stack_copies_hold_no_environment_even_of_short_processes(self):
        script = f"for i in $(seq 40); do {puppet()} spin=1; done; exec {puppet()} spin=50"
        run = self.recording("-g", "-F", "8000", "--", "sh", "-c", script, env={"KEY": "s3cr3t"})
        copies = [s.stack for s in run.samples if s.stack and s.comm == "puppet"]
        self.assertGreater(len(copies), 200)
        self.assertEqual([copy for copy in copies if b"s3cr3t" in copy], [])

    def test_stack_copies_of_a_steady_stack_take_little_room(self):
        run = self.recording("-g", "--", puppet(), "spin=500")
        self.assertTrue(all(s.stack for s in run.samples_in(puppet())))
        self.assertLess((self.dir / "session.dat").stat().st_size, 30000 + 100 * len(run.samples))

    def test_the_copy_size_can_be_chosen(self):
        run = self.recording("--call-graph", "DWARF, 4k", "--", puppet(), "churn=50")
        self.assertEqual(max(len(s.stack or "") for s in run.samples), 4096)

    def test_a_low_rate_keeps_the_largest_stack_copy(self):
        harness.need_root()
        self.assertEqual(self.recording("-g", "-F", "9", "--", "true").events[0].copy_size, 65528)

    def test_small_rings_shrink_the_default_stack_copy(self):
        run = self.recording("-g", "-m", "256K", "--", "true")
        self.assertTrue(4096 < run.events[0].copy_size <= 8192)
        self.assertIn(f"copying {run.events[0].copy_size} bytes", self.said)


class Surroundings(recorded.RecordCase):
    def test_the_exit_status_is_the_commands(self):
        self.assertEqual(self.recording("--", "sh", "-c", "exit 7", status=7).end.status, 7 << 8)
        self.record("--", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)

    def test_a_script_without_an_interpreter_line_goes_to_the_shell(self):
        (self.dir / "script").write_text('echo "$1"')
        (self.dir / "script").chmod(0o755)
        self.assertEqual(self.record("--", "./script", "hello").stdout, "hello\n")

    def test_the_command_finds_its_process_as_without_us(self):
        harness.need_plain_signals()

        def arrange():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR2])
            resource.setrlimit(resource.RLIMIT_NOFILE, (99, 999))
            os.close(0)

        for command in (
            ("grep", "-E", "^(Sig(Blk|Ign|Cgt)|TracerPid)", "/proc/self/status"),
            ("cat", "/proc/self/limits"),
            ("ls", "/proc/self/fd"),
            ("env",),
            ("nice",),
        ):
            alone = self.run_command(*command, preexec_fn=arrange).stdout
            self.assertEqual(self.record("--", *command, preexec_fn=arrange).stdout, alone)

    def test_standard_output_carries_only_the_recording(self):
        result = self.record("-o", "-", "--", "cat", input=b"hello\n", text=False)
        self.assertTrue(recorded.Recording(result.stdout).end)
        self.assertIn(b"hello\n", result.stderr)

    def test_the_previous_recording_is_kept(self):
        (self.dir / "session.dat").write_text("before")
        self.record("--", "true")
        self.assertEqual((self.dir / "session.dat.old").read_text(), "before")

    def test_under_sudo_the_file_is_the_callers(self):
        harness.need_root()
        self.record("--no-buildid-cache", "--", "true", env={"SUDO_UID": str(NOBODY)})
        self.assertEqual((self.dir / "session.dat").stat().st_uid, NOBODY)

    def test_a_lingering_grandchild_does_not_hold_us(self):
        script = f"exec 3<&0; {puppet()} pause <&3 2>/dev/null &"
        recorder = self.start_dialogue(self.start_recorder, "--", "sh", "-c", script)
        (pid,) = self.expect(recorder, "paused")
        self.assertEqual(recorder.wait(harness.TIMEOUT), 0)
        self.assertIsNotNone(recorded.state_of(pid))

    def test_duration_ends_the_command_with_status_0(self):
        run = self.recording("--duration", "200ms", "--", "sleep", "100")
        self.assertFalse(run.end.command_ended)
        self.assertGreaterEqual(run.end.time - int(run.host["start_time"]), 200e6)

    def test_a_signal_for_us_alone_is_passed_on(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            steps = ("catch", "pause", "name=after", "spin=30")
            recorder = self.start_dialogue(self.start_recorder, "--", puppet(), *steps)
            self.expect(recorder, "paused")
            recorder.send_signal(number)
            self.expect(recorder, "signal")
            self.finish(recorder)
            self.assertIn("after", {s.comm for s in self.load().samples})

    def test_ctrl_c_on_a_terminal_reaches_the_command_once(self):
        harness.need_tool("setsid")
        harness.need_perf_events()
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        command = ("setsid", "-c", harness.program("kprof-record"), "--", puppet())
        options = {"stdin": terminal, "stderr": subprocess.PIPE}
        recorder = self.start_dialogue(
            self.start, *command, "catch", "pause", "doze=300", **options
        )
        self.expect(recorder, "paused")
        os.write(keyboard, b"\x03")
        self.expect(recorder, "signal")
        os.write(keyboard, b"\n")
        self.assertEqual(recorder.stdout.read(), "")
        self.finish(recorder)

    def test_the_job_can_be_stopped_and_continued(self):
        steps = ("--", puppet(), "pause", "spin=30")
        recorder = self.start_dialogue(self.start_recorder, *steps, preexec_fn=os.setpgrp)
        pids = (recorder.pid, *self.expect(recorder, "paused"))
        os.killpg(recorder.pid, signal.SIGSTOP)
        # A thread that the timer sampler holds at that moment stays in its tracing stop, "t".
        harness.wait_until(lambda: all(recorded.state_of(p) in "Tt" for p in pids), "both stop")
        os.killpg(recorder.pid, signal.SIGCONT)
        self.finish(recorder)
        self.assertTrue(self.load().samples_in(puppet()))


class Converter(recorded.RecordCase):
    def record_into(self, script, *arguments, **options):
        """Runs a copy of the recorder that has this script beside it as its converter."""
        harness.need_perf_events()
        shutil.copy(harness.program("kprof-record"), self.dir)
        if script:
            (self.dir / "kprof-convert").write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
            (self.dir / "kprof-convert").chmod(0o755)
        return self.run_command("./kprof-record", *arguments, env={"PATH": "/none"}, **options)

    def test_it_gets_the_stream_and_its_arguments(self):
        arguments = ("--convert-args", "-l", "--convert-args", "--comm 'a b'", "/bin/echo", "hello")
        result = self.record_into('cat >piped; printf "[%s]" "$@"', *arguments)
        self.assertEqual(result.stdout, "hello\n[-l][--comm][a b][-]")
        self.assertTrue(self.load("piped").end)
        self.assertFalse((self.dir / "session.dat").exists())

    def test_its_failure_is_ours(self):
        result = self.record_into("exit 2", "--convert", "--", "/bin/true", status=125)
        self.assertIn("kprof-convert failed with exit status 2", result.stderr)

    def test_ctrl_c_for_the_whole_job_still_gives_a_report(self):
        harness.program("kprof-convert")
        arguments = ("--convert-args", "--json", "--", puppet(), "spin=300", "pause")
        recorder = self.start_dialogue(self.start_recorder, *arguments, preexec_fn=os.setpgrp)
        self.expect(recorder, "paused")
        os.killpg(recorder.pid, signal.SIGINT)
        report = json.loads(recorder.stdout.read())
        self.finish(recorder, 128 + signal.SIGINT)
        self.assertTrue(report["complete"])
        self.assertIn("puppet", harness.binaries(report))

    def test_without_one_nothing_runs(self):
        result = self.record_into(None, "--convert", "--", "/bin/echo", "ran", status=125)
        self.assertIn("cannot run kprof-convert", result.stderr)
        self.assertEqual(result.stdout, "")
