"""What a test may do only to a guest: change its settings, load code into it, and unplug CPUs."""

import collections
import contextlib
import ctypes
import mmap
import os
import pathlib
import platform
import re
import signal
import struct
import sys
import time
import unittest

import harness
import recorded
from harness import CYCLES, NOBODY, kernel_refusal, symbols, workload
from naming import NO_CACHE, NamesCase, named
from recorded import puppet

IS_ARM = platform.machine() == "aarch64"
LIBC = ctypes.CDLL(None, use_errno=True)
ALL_CPUS = range(16)
# The emulator runs one CPU at a time, so the timer misses most of its ticks.
OFTEN = 'for i in 1 2 3 4 5; do "$0" plain; done'


def setUpModule():
    if "KPROF_GUEST" not in os.environ:
        raise unittest.SkipTest("only for the guests of make vm-check")


def set_online(cpu, is_online):
    pathlib.Path(f"/sys/devices/system/cpu/cpu{cpu}/online").write_text(str(int(is_online)))


class GuestCase(recorded.RecordCase):
    def set(self, name, value):
        path = pathlib.Path("/proc/sys", *name.split("."))
        self.addCleanup(path.write_text, path.read_text())
        path.write_text(str(value))

    def run_recorder(self, *arguments, **options):
        """With kprof's own choice of sampler and event."""
        return self.run_command(harness.program("kprof-record"), *arguments, **options).stderr

    def assert_in_leaf(self, **options):
        stacks = self.folded("--no-inline", **options)
        stack, count = next((row for row in stacks.most_common() if row[0][-1] == "leaf"), ((), 0))
        self.assertRegex(";".join(stack), "^stacks;_start;.*;main;plain;middle;leaf$", stacks)
        self.assertGreater(count, 10)


class Settings(GuestCase):
    def test_paranoid_3_leaves_a_plain_user_the_timer(self):
        self.set("kernel.perf_event_paranoid", 3)
        command = ("-g", "-F", "1000", "--", "sh", "-c", OFTEN, workload("stacks.c"))
        said = self.run_recorder("--sampler", "perf", *command, user=NOBODY, status=125)
        self.assertIn("perf_event_paranoid", said)
        self.run_recorder(*command, user=NOBODY)
        self.assertEqual(self.report(user=NOBODY)["sampler"], "timer")
        self.assert_in_leaf(user=NOBODY)

    def test_yama_1_lets_the_timer_sample_a_command_but_not_attach(self):
        self.set("kernel.yama.ptrace_scope", 1)
        timer = ("--sampler", "timer", "-g", "-F", "1000")
        self.run_recorder(*timer, "--", "sh", "-c", OFTEN, workload("stacks.c"), user=NOBODY)
        self.assert_in_leaf(user=NOBODY)
        target = self.start_dialogue(self.start, puppet(), "pause", user=NOBODY)
        self.expect(target, "paused")
        said = self.run_recorder(*timer, "-p", target.pid, user=NOBODY, status=125)
        self.assertIn("kernel.yama.ptrace_scope is 1", said)

    def test_yama_2_does_not_stop_perf_events(self):
        self.set("kernel.yama.ptrace_scope", 2)
        self.record("-g", "--", workload("stacks.c"), "plain", user=NOBODY)
        self.assert_in_leaf(user=NOBODY)

    def test_kptr_restrict_2_gives_no_kernel_names_and_says_why(self):
        self.set("kernel.kptr_restrict", 2)
        self.record("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=30")
        report = self.report("-l")
        self.assertEqual(list(symbols(report, "[kernel.kallsyms]")), ["[unknown]"])
        self.assertIn("kptr_restrict", str(report["notes"]))

    def test_kernel_names_need_cap_syslog_beside_cap_perfmon(self):
        # A recording of under 100 ms would leave the names to the converter.
        command = ("--", "sh", "-c", "dd if=/dev/zero of=/dev/null bs=1M count=30; sleep 0.2")
        for capabilities, has_names in (("+perfmon", False), ("+perfmon,+syslog", True)):
            grant = (f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}")
            user = (f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
            self.run_command("setpriv", *user, *grant, *harness.recorder_command(command))
            report = self.report("-l", user=NOBODY)
            self.assertEqual(len(symbols(report, "[kernel.kallsyms]")) > 1, has_names)
            self.assertEqual("CAP_SYSLOG" in str(report["notes"]), not has_names, report["notes"])


def bpf(command, layout, *fields):
    arguments = ctypes.create_string_buffer(struct.pack(layout, *fields), 128)
    result = LIBC.syscall(280 if IS_ARM else 321, command, arguments, len(arguments))
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


def load_bpf(name):
    """A socket filter that multiplies 2000 times."""
    steps = ((0xB7, 1), (0x27, 3), (0x95, 0))
    set_r0, multiply, leave = (struct.pack("BBhi", op, 0, 0, n) for op, n in steps)
    code = ctypes.create_string_buffer(set_r0 + multiply * 2000 + leave)
    licence = ctypes.create_string_buffer(b"GPL")
    where = (ctypes.addressof(code), ctypes.addressof(licence))
    return bpf(5, "IIQQ24x16s", 1, len(code) // 8, *where, name)


def run_bpf(fd):
    packet = ctypes.create_string_buffer(64)
    bpf(10, "IIIIQQI", fd, 0, len(packet), 0, ctypes.addressof(packet), 0, 10_000)


class KernelCode(GuestCase):
    def test_a_module(self):
        self.run_command("busybox", "insmod", "/kprof/brd.ko", "rd_nr=1")
        write = ("dd", "if=/dev/zero", "of=/dev/ram0", "oflag=direct", "bs=64k", "count=250")
        self.record("-F", "10000", "--call-graph", "fp", "--", *write)
        names = symbols(self.report("-l"), "[brd]")
        self.assertIn("brd_submit_bio", names)
        self.assertNotIn("[unknown]", names)

    def test_bpf_programs_from_before_and_during_the_recording(self):
        for flags in ((), ("--keep-last", "60s")):
            fd = load_bpf(b"earlier")
            recorder = self.start_recorder(*flags, "-p", os.getpid())
            # It has its rings before it lists the programs.
            time.sleep(1)
            run_bpf(fd)
            os.close(fd)
            fd = load_bpf(b"later")
            run_bpf(fd)
            os.close(fd)
            recorder.terminate()
            self.finish(recorder)
            found = collections.Counter()
            for name, count in symbols(self.report("-l")).items():
                found[re.sub("^bpf_prog_[0-9a-f]{16}_", "bpf:", name)] += count
            self.assertGreater(min(found["bpf:earlier"], found["bpf:later"]), 20, found)


@contextlib.contextmanager
def asking_for_build_ids():
    """As another profiler would, on each CPU."""
    wants = 1 << 8 | 1 << 23 | 1 << 34
    attr = struct.pack("=II4QQ", 1, 128, 9, 1, 0, 0, wants).ljust(128, b"\0")
    with contextlib.ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            fd = LIBC.syscall(241 if IS_ARM else 298, attr, -1, cpu, -1, 0)
            stack.callback(os.close, fd)
            stack.enter_context(mmap.mmap(fd, 65 * mmap.PAGESIZE))
        yield


class OtherProfilers(GuestCase):
    def test_one_that_asks_for_build_ids_costs_us_no_names(self):
        with asking_for_build_ids():
            self.record("-g", "--", "env", workload("stacks.c"), "plain")
        self.assert_in_leaf()


class Overlay(NamesCase):
    """Once a file is copied up, Linux 6.1 gives a mapping another inode than stat() does."""

    def setUp(self):
        super().setUp()
        if "overlay" not in pathlib.Path("/proc/filesystems").read_text():
            self.tool("busybox", "insmod", "/kprof/overlay.ko")
        for folder in ("lower", "upper", "work", "merged"):
            (self.dir / folder).mkdir()
        self.install(named("hot_old"), "lower/app")
        layers = "lowerdir=lower,upperdir=upper,workdir=work"
        self.tool("busybox", "mount", "-t", "overlay", "-o", layers, "none", "merged")
        self.addCleanup(self.tool, "busybox", "umount", "-l", "merged")

    def test_a_program_is_known_in_either_layer(self):
        for layer in ("lower", "upper"):
            with self.subTest(layer):
                self.assertEqual((self.dir / "upper/app").exists(), layer == "upper")
                self.sample(NO_CACHE, "--", "merged/app", "spin", user=NOBODY)
                report = self.report("-l", NO_CACHE)
                self.assertTrue(harness.binaries(report)["app"]["build_id"])
                self.assertNotIn("unverified", str(report["notes"]))
                self.assert_hot(symbols(report, "app"), "hot_old")
            (self.dir / "merged/app").chmod(0o775)

    def test_one_that_is_replaced_before_the_recorder_looks_keeps_its_names(self):
        (self.dir / "merged/app").chmod(0o775)
        self.install(named("hot_new"), "merged/new")
        script = "echo ready; read line; exec merged/app spin pause"
        recorder = self.start_sampling("--", "sh", "-c", script, user=NOBODY)
        self.expect(recorder, "ready")
        self.freeze(recorder)
        self.tell(recorder)
        self.expect(recorder, "paused")
        os.rename(self.dir / "merged/new", self.dir / "merged/app")
        recorder.send_signal(signal.SIGCONT)
        self.await_enough("/app")
        self.finish(recorder)
        self.assert_hot(self.names("app"), "hot_old")


class BranchTargets(GuestCase):
    def test_both_samplers_name_and_unwind_a_guarded_plt(self):
        if not IS_ARM:
            self.skipTest("BTI is AArch64's")
        program = workload("guarded.c", "-nostartfiles", "-no-pie", "-fno-builtin", "-Wl,-e,start")
        for sampler in ("perf", "timer"):
            self.record("--sampler", sampler, "-g", "-F", "2000", "--", program)
            in_plt = {s: n for s, n in self.folded().items() if s[-1] == "labs@plt"}
            self.assertEqual([stack[-3:-1] for stack in in_plt], [("run", "calls")], sampler)
            self.assertGreater(sum(in_plt.values()), 5, sampler)


class Cpus(GuestCase):
    # Each line names a CPU to run a new process on.
    FOLLOWER = """import os, subprocess, sys
for line in sys.stdin:
    os.sched_setaffinity(0, [int(line)])
    subprocess.run(sys.argv[1:])
    print("ran", flush=True)"""

    def tearDown(self):
        for cpu in ALL_CPUS[1:]:
            set_online(cpu, cpu == 1)

    def check_plugging(self, *flags, user=None, least=40 if IS_ARM else 10):
        command = (sys.executable, "-c", self.FOLLOWER, workload("stacks.c"), "plain")
        flags = (*flags, "-F", "1000", "--", *command)
        recorder = self.start_dialogue(self.start_recorder, *flags, user=user)
        self.await_file()
        # One that was never up, one that was down for a moment, and one with another down.
        for cpu, changes in ((5, [(5, True)]), (1, [(1, False), (1, True)]), (0, [(5, False)])):
            for change in changes:
                set_online(*change)
            time.sleep(0.6 if IS_ARM else 2)
            self.tell(recorder, str(cpu))
            self.expect(recorder, "ran")
        self.finish(recorder)
        self.assertNotIn("left out", self.said)
        samples = self.load().samples_in(workload("stacks.c"))
        for cpu in (5, 1, 0):
            report = self.report("-l", "--cpu", cpu, user=user)
            # It spins for 60 ms. The x86 guest has the host's clock, and misses ticks under load.
            self.assertGreaterEqual(symbols(report)["leaf"], least, (cpu, self.said))
            self.assertTrue(report["complete"])
            # A second counter on the CPU would sample faster than we asked.
            times = [s.time for s in samples if s.cpu == cpu and s.event.name == "cpu-clock"]
            self.assertLess(len(times), 1.2 * (max(times) - min(times)) / 1e6 + 3, f"CPU {cpu}")

    def test_a_command_on_cpus_that_come_and_go(self):
        self.check_plugging("-m", "128K", user=NOBODY)

    def test_the_whole_system_on_cpus_that_come_and_go(self):
        self.check_plugging("-a")

    def test_several_events_and_waits_on_cpus_that_come_and_go(self):
        if not IS_ARM:
            self.skipTest("on the host's clock, an emulated recorder is too slow for so much")
        # The recorder keeps a second CPU busy, and one misses ticks while the other is emulated.
        self.check_plugging("-a", "-e", "cpu-clock,page-faults", "--off-cpu", least=20)

    def test_16_cpus_shrink_a_plain_users_stack_copies_and_it_is_said(self):
        for cpu in ALL_CPUS[1:]:
            set_online(cpu, True)
        program = workload("stacks.c")
        script = f"for c in $(seq 0 15); do taskset -c $c {program} plain; done; {program} deep"
        limit = recorded.limited(recorded.resource.RLIMIT_MEMLOCK, 64 << 10)
        said = self.record("-g", "-F", "500", "--", "sh", "-c", script, user=NOBODY, **limit).stderr
        self.assertRegex(said, r"copying \d{4} bytes of stack.*ulimit -l")
        self.assertEqual({s.cpu for s in self.load().samples_in(program)}, set(ALL_CPUS))
        self.assert_in_leaf(user=NOBODY)
        self.assertIn("ulimit -l", str(self.report(user=NOBODY)["notes"]))


class Cycles(GuestCase):
    def setUp(self):
        if refusal := kernel_refusal(CYCLES):
            self.skipTest(f"this guest has no PMU: {refusal}")
        super().setUp()

    def test_they_are_the_default_and_have_complete_stacks(self):
        self.run_recorder("-g", "--", workload("stacks.c"), "plain")
        self.assertEqual(self.report()["events"][0]["name"], "cycles")
        self.assert_in_leaf()
        self.assertIn("(skid)", str(self.report("--lines")["notes"]))

    def test_a_plain_user_is_told_of_the_time_in_the_kernel(self):
        copy = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=200")
        self.run_recorder("--", *copy, user=NOBODY)
        notes = str(self.report(user=NOBODY)["notes"])
        self.assertRegex(notes, "was in the kernel, which cycles leaves out")

    def test_short_tasks_keep_their_start(self):
        for user in (None, NOBODY):
            self.run_recorder("--", workload("brief.c"), "processes", 200, user=user)
            rows = harness.binaries(self.report("--no-perf-data", "-l", user=user))["brief"]
            period = {row["name"]: row["period"] for row in rows["symbols"]}
            share = period["early"] / (period["early"] + period["late"])
            self.assertAlmostEqual(share, 5 / 14, delta=0.07, msg=f"user {user}")
