"""Attaching to what already runs, the whole system, and cgroups."""

import collections
import os
import pathlib
import pty
import re
import resource
import select
import signal

import harness
import recorded
from harness import NOBODY
from recorded import puppet


class Attach(recorded.RecordCase):
    def start_target(self, *steps, **options):
        target = self.start_dialogue(self.start, puppet(), *steps, **options)
        self.expect(target, "paused")
        return target

    def record_to_end(self, target, *arguments, **options):
        recorder = self.start_recorder(*arguments, **options)
        self.await_file()
        self.tell(target)
        self.finish(recorder)
        return self.load()

    def test_it_ends_when_the_target_does(self, user=None):
        target = self.start_target("pause", "spin=50", "child=50", user=user)
        run = self.record_to_end(target, "-g", "-p", target.pid, user=user)
        self.assertEqual(len({s.pid for s in run.samples_in(puppet())}), 2)
        self.assertEqual(run.samples_in(puppet())[0].mapping.build_id, recorded.build_id(puppet()))
        self.assertEqual(run.host["target"], f"puppet (pid {target.pid})")

    def test_a_plain_user_can_attach_to_their_own(self):
        self.test_it_ends_when_the_target_does(NOBODY)

    def test_ctrl_c_leaves_the_target_running(self):
        target = self.start_target("pause")
        recorder = self.start_recorder("-p", target.pid)
        self.await_file()
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.assertTrue(self.load().end)
        self.assertIsNone(target.poll())
        self.tell(target)
        self.assertEqual(target.wait(), 0)

    def test_threads_born_meanwhile_are_each_sampled_exactly_once(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < 1600 * 2 * os.cpu_count():
            self.skipTest("the hard limit on descriptors is too low")
        target = self.start_dialogue(self.start, puppet(), "spawn=500", "pause", "join")
        self.expect(target, "spawning")
        arguments = ("-e", "page-faults", "-c", "1", "-d", "-p", target.pid)
        recorder = self.start_recorder(
            *arguments, **recorded.limited(resource.RLIMIT_NOFILE, 64, hard)
        )
        self.expect(target, "paused")
        self.await_file()
        starts = [int(line.split()[1]) for line in target.communicate("\n")[0].splitlines()]
        self.finish(recorder)
        run = self.load()
        faults = collections.Counter(sample.addr for sample in run.samples)
        self.assertEqual(collections.Counter(faults[start] for start in starts), {1: 1500})
        for kind in (recorded.FORK, recorded.EXIT):
            tids = [record.tid for record in run.of(kind)]
            self.assertEqual(len(tids), len(set(tids)))
        # An exec would leave the threads that were born before it without mappings.
        self.assertFalse([comm for comm in run.of(recorded.COMM) if comm.misc & recorded.EXEC])

    def test_a_terminal_shows_progress(self):
        for target in (("-p", self.start_target("pause").pid), ("--", "sleep", "2")):
            keyboard, terminal = pty.openpty()
            self.addCleanup(os.close, keyboard)
            self.addCleanup(os.close, terminal)
            self.start_recorder(*target, stderr=terminal)
            shown = b""
            while not re.search(rb"\r.*s, \d+ samples?, 0 lost, [\d.]+ (kB|bytes)", shown):
                self.assertTrue(select.select([keyboard], [], [], harness.TIMEOUT)[0], shown)
                shown += os.read(keyboard, 4096)

    def test_a_process_whose_main_thread_has_exited(self):
        target = self.start_target("leave", "pause", "spin=50")
        harness.wait_until(lambda: recorded.state_of(target.pid) == "Z", "the main thread exits")
        self.assertTrue(self.record_to_end(target, "-p", target.pid).samples_in(puppet()))

    def test_tid_takes_only_that_thread(self):
        target = self.start_target("spin=1", "pause", "busy=3", "spin=50", "join")
        run = self.record_to_end(target, "-i", "-t", target.pid)
        self.assertEqual({s.tid for s in run.samples}, {target.pid})

    def test_those_of_a_list_that_are_gone_are_left_out(self):
        target, zombie = self.start_target("pause", "spin=50"), self.start("true")
        harness.wait_until(lambda: recorded.state_of(zombie.pid) == "Z", "it exits")
        run = self.record_to_end(target, "-p", f"{zombie.pid}\n{target.pid}\n4194304")
        self.assertEqual({s.pid for s in run.samples}, {target.pid})
        self.assertIn(f"2 of 3 targets: process {zombie.pid} has already exited", self.said)

    def test_a_command_times_the_recording(self):
        target = self.start_dialogue(self.start, puppet(), "spin=100000")
        run = self.recording("-p", target.pid, "--", "sh", "-c", "sleep 0.8; exit 3", status=3)
        self.assertEqual({s.pid for s in run.samples}, {target.pid})


class System(recorded.RecordCase):
    def setUp(self):
        super().setUp()
        self.need_system_wide()

    def test_older_processes_and_the_kernel_are_described(self):
        older = self.start(puppet(name="older"), "spin=100000")
        run = self.recording("--no-buildid-cache", "-a", "--", puppet(), "touch=20000", "spin=200")
        self.assertIn(older.pid, {s.pid for s in run.samples_in("older")})
        self.assertTrue(run.samples_in(puppet()))
        kernel = run.of(recorded.MMAP, recorded.MMAP2)[0]
        self.assertRegex(kernel.path, r"^\[kernel.kallsyms\]_s?text$")
        self.assertEqual((kernel.mode, kernel.start), (recorded.KERNEL, kernel.offset))

    def test_an_older_process_is_named_from_its_first_sample_and_in_its_children(self):
        busy = self.start_dialogue(self.start, puppet(name="busy"), "pause", "spin=100000")
        parent = self.start_dialogue(self.start, puppet(name="parent"), "pause", "child=30", "pause")
        for process in (busy, parent):
            self.expect(process, "paused")
        self.tell(busy)
        # These come first among those that are read at leisure.
        for _ in range(100):
            self.start("sleep", "60")
        recorder = self.start_recorder("--no-buildid-cache", "-a")
        self.await_file()
        self.tell(parent)
        self.expect(parent, "paused")
        recorder.terminate()
        self.finish(recorder)
        run = self.load()
        (child,) = (fork.pid for fork in run.of(recorded.FORK) if fork.parent == parent.pid)
        for pid, comm in ((busy.pid, "busy"), (child, "parent")):
            samples = [s for s in run.samples if s.pid == pid and s.mode == recorded.USER]
            self.assertEqual({(s.comm, bool(s.mapping)) for s in samples}, {(comm, True)})

    def test_the_kernel_symbols_that_were_hit_are_stored(self):
        harness.need_kernel_names()
        known = pathlib.Path("/proc/kallsyms").read_text()
        first, end = (int(word, 16) for word in re.findall(r"(?m)^(\w+) . _[se]text$", known))
        run = self.recording("--call-graph", "fp", "--", puppet(), "touch=20000", "doze=120")
        hits = {s.ip for s in run.samples if first <= s.ip < end}
        named = {ip for ip in hits if any(s.start <= ip < s.end for s in run.symbols)}
        self.assertTrue(hits)
        self.assertEqual(named, hits)
        self.assertLess(len(run.symbols), 2000)
        for symbol in run.symbols[:20]:
            self.assertRegex(known, rf"{symbol.start:x} . {symbol.name}\s")

    def test_without_a_command_it_runs_until_a_signal(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            recorder = self.start_recorder("--no-buildid-cache", "-a", "-o", number.name)
            self.await_file(number.name)
            recorder.send_signal(number)
            self.finish(recorder)
            self.assertFalse(self.load(number.name).end.command_ended)

    def test_cpu_alone_is_system_wide(self):
        cpu = max(os.sched_getaffinity(0))
        self.start(puppet(), "spin=100000", preexec_fn=lambda: os.sched_setaffinity(0, [cpu]))
        run = self.recording("--no-buildid-cache", "-C", cpu, "--duration", "0.8")
        self.assertEqual({s.cpu for s in run.samples}, {cpu})
        self.assertEqual(run.host["target"], f"the whole system, on CPU {cpu}")

    def test_a_cgroup_leaves_out_all_others(self):
        mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
        top = next((words[1] for words in mounts if words[2] == "cgroup2"), None)
        if not top or not os.access(top, os.W_OK):
            self.skipTest("needs a writable cgroup v2")
        group = pathlib.Path(top) / f"kprof-test-{os.getpid()}"
        group.mkdir()
        self.addCleanup(group.rmdir)
        inside, _, asleep = (
            self.start(puppet(), s) for s in ("spin=99999", "spin=99999", "doze=99999")
        )
        for member in (inside, asleep):
            (group / "cgroup.procs").write_text(str(member.pid))
        harness.wait_until(lambda: recorded.state_of(asleep.pid) == "S", "it sleeps")
        for name in (group, group.name):
            run = self.recording("--off-cpu", "-G", name, "--duration", "0.8")
            self.assertEqual({s.pid for s in run.samples}, {inside.pid})
            self.assertEqual([note.pid for note in run.of(recorded.WAIT_STACK)], [asleep.pid])
