"""A program under the timer sampler behaves as it does alone."""

import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess
import time

import harness
import recorded
from harness import need_tool, workload
from on_timer import OnTimer
from recorded import puppet, state_of

IN_GUEST = "KPROF_GUEST" in os.environ
# An emulated tick takes 350 us. More of them than its fair share, and the recorder gets no CPU.
OFTEN = ("-g", "-F", "500" if IN_GUEST else "2500")
I386 = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
WAITS = ("epoll", "timed-socket", "sigtimedwait", "semop")
TRANSFERS = ("pipe", "local-socket", "tcp", "zero", "random", "file")
CALLS = 20_000 if IN_GUEST else 10_000 if harness.is_sanitized() else 100_000


def tracer_of(pid):
    return int(re.search(r"TracerPid:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1])


def need_x86_64(case):
    if platform.machine() != "x86_64":
        case.skipTest("needs x86-64")


class TimerCase(OnTimer, recorded.RecordCase):
    def run_sampled(self, *command, least=5, **options):
        result = self.record(*OFTEN, "--", *command, **options)
        self.assert_sampled(result, least)
        return result

    def assert_sampled(self, result, least=5):
        samples = re.search(r"([\d,]+) samples? of", result.stderr)[1]
        self.assertGreater(int(samples.replace(",", "")), least, result.stderr)


class Calls(TimerCase):
    def check(self, kinds, count, *flags):
        for kind in kinds:
            with self.subTest(kind):
                # Fewer of these would be over too soon to be sampled.
                calls = 100_000 if kind == "zero" else count
                result = self.run_sampled(workload("undisturbed.c", *flags), kind, calls)
                self.assertEqual(result.stdout, "0 wrong\n")

    def test_no_wait_fails_with_eintr(self):
        self.check(WAITS, CALLS)

    def test_no_transfer_is_short(self):
        self.check(TRANSFERS, 3000 if IN_GUEST else CALLS)

    def test_32_bit(self):
        need_x86_64(self)
        self.check(WAITS + TRANSFERS, 10_000, *I386)

    def test_dd(self):
        said = self.run_sampled("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=10000").stderr
        self.assertIn("10000+0 records in", said)

    def test_a_filter_that_forbids_restart_syscall(self):
        need_x86_64(self)
        self.run_sampled(workload("unaware.c"), "filtered", 5000)

    def test_idle_threads_are_not_woken_and_time_out_as_ever(self):
        self.record("-g", "-F", "500", "--", workload("unaware.c"), "idles", 160)


class LongWrite(TimerCase):
    """Each test begins while the target is finishing a write that a sample has cut short."""

    SIZE = 16 << 20
    flags = ()

    def setUp(self):
        super().setUp()
        if self.flags:
            need_x86_64(self)
        program = workload("unaware.c", *self.flags)
        harness.wait_until(lambda: self.catch_write(program), "a sample meets a write")

    def catch_write(self, program):
        """On a busy machine the write may be over before the recorder has had a CPU."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
        self.target = self.start(program, "writes", self.SIZE, **pipes)
        self.target.stderr.readline()
        self.recorder = self.start_recorder(*OFTEN, "-p", self.target.pid, process_group=0)
        self.await_file()
        self.data = bytearray()
        while not (tracer_of(self.target.pid) and self.stays_traced()):
            self.data += self.target.stdout.read(4096)
            if len(self.data) > self.SIZE - (1 << 20):
                self.target.kill()
                self.finish(self.recorder)
                (self.dir / "session.dat").unlink()
                return False
        return True

    def stays_traced(self):
        harness.wait_until(lambda: state_of(self.target.pid) == "S", "it waits for us")
        return tracer_of(self.target.pid)

    def outcome(self):
        """What the write returned, which must be what came, and how many signals were handled."""
        self.data += self.target.stdout.readall()
        _, count, handled = self.target.stderr.readline().split()
        self.assertEqual(self.target.wait(), 0)
        expected = bytes(range(251)) * (self.SIZE // 251 + 1)
        self.assertTrue(self.data == expected[: int(count)], (len(self.data), count))
        return int(count), int(handled)

    def test_the_recorder_is_killed(self):
        self.recorder.kill()
        self.recorder.wait()
        self.assertEqual(self.outcome(), (self.SIZE, 0))

    def test_the_recording_ends(self):
        self.recorder.send_signal(signal.SIGINT)
        self.finish(self.recorder)
        self.assertEqual(self.outcome(), (self.SIZE, 0))

    def test_the_recorder_gets_ctrl_z(self):
        self.recorder.send_signal(signal.SIGTSTP)
        harness.wait_until(lambda: state_of(self.recorder.pid) == "T", "the recorder stops")
        self.assertEqual(self.outcome(), (self.SIZE, 0))

    def test_an_ignored_signal_does_not_end_it(self):
        self.target.send_signal(signal.SIGWINCH)
        time.sleep(0.05)
        self.assertEqual(self.outcome(), (self.SIZE, 0))

    def test_a_handled_signal_ends_it(self):
        self.target.send_signal(signal.SIGUSR1)
        harness.wait_until(lambda: state_of(self.target.pid) == "Z", "it exits")
        count, handled = self.outcome()
        self.assertEqual((count < self.SIZE, handled), (True, 1))

    def test_sigstop_stops_it(self):
        self.target.send_signal(signal.SIGSTOP)
        harness.wait_until(lambda: state_of(self.target.pid) == "T", "it stops")
        self.assertEqual(tracer_of(self.target.pid), 0)
        self.target.send_signal(signal.SIGCONT)
        self.outcome()

    def test_its_death_reaches_its_parent(self):
        self.target.kill()
        self.assertEqual(self.target.wait(harness.TIMEOUT), -signal.SIGKILL)
        self.finish(self.recorder)


class LongWriteOf32Bits(LongWrite):
    flags = I386


class Processes(TimerCase):
    def test_each_signal_arrives(self):
        self.run_sampled(workload("unaware.c"), "signals", 100_000)

    def test_a_handler_still_ends_a_wait(self):
        self.run_sampled(workload("unaware.c"), "wakes", 20_000)

    def test_a_parent_hears_of_stops_and_exits(self):
        self.run_sampled(workload("unaware.c"), "children", 500)

    def test_exec_from_a_thread_among_busy_ones(self):
        self.run_sampled(workload("unaware.c"), "execs", 40)

    def test_set_uid_children_keep_their_privileges(self):
        self.need_set_uid()
        self.home.parent.chmod(0o750)
        os.chown(self.home.parent, 0, harness.NOBODY)
        os.chmod(shutil.copy(workload("unaware.c", "-static"), self.dir / "privileged"), 0o4755)
        # The filter that denies perf events would also turn set-uid off.
        recorder = (harness.program("kprof-record"), "--sampler=timer", *OFTEN, "--")
        command = (workload("unaware.c"), "spawns", 1500, "./privileged", "is-root", 7)
        self.run_command(*recorder, *command)

    def test_a_target_is_left_running_however_the_recorder_ends(self):
        target = self.start(puppet(), "busy=2", "spin=99999")
        for number in (signal.SIGKILL, signal.SIGINT) * 4:
            (self.dir / "session.dat").unlink(missing_ok=True)
            recorder = self.start_recorder(*OFTEN, "-p", target.pid)
            self.await_file()
            time.sleep(0.02)
            recorder.send_signal(number)
            recorder.wait()
            self.assertEqual((tracer_of(target.pid), state_of(target.pid)), (0, "R"))


class Programs(TimerCase):
    def assert_as_alone(self, *command, env=None):
        need_tool(command[0])
        alone = self.run_command(*command, env=env, status=None)
        self.assertTrue(alone.stdout, alone.stderr)
        sampled = self.run_sampled(*command, env=env, status=alone.returncode)
        self.assertEqual(sampled.stdout, alone.stdout)

    def test_make(self):
        rule = "all: a b c d e f\n\tcat $^; false\na b c d e f:\n\t@seq 200000 | sort | cksum >$@\n"
        (self.dir / "Makefile").write_text(rule)
        self.assert_as_alone("make", "-Bj4")

    def test_a_shell_with_job_control(self):
        script = f"""set -m; {puppet()} spin=99999 & {puppet()} spin=30
            kill -TSTP %1; wait %1; echo $?; bg >/dev/null; {puppet()} spin=30; jobs -r | wc -l
            kill %1; wait %1; echo $?; exit 3"""
        self.assert_as_alone("bash", "-c", script)

    def test_python(self):
        script = """if True:
            import os, subprocess, threading
            run = lambda: print(len(subprocess.check_output("cat", input=os.urandom(9 << 20))))
            for thread in [threading.Thread(target=run) for _ in range(2)]:
                thread.start(); thread.join()"""
        self.assert_as_alone("python3", "-c", script, env={"PATH": os.defpath})

    def test_node(self):
        script = """const run = require('child_process').execFileSync;
            setTimeout(() => console.log(run('cat', {input: Buffer.alloc(1 << 19)}).length), 9)"""
        self.assert_as_alone("node", "-e", script)

    def test_java(self):
        body = "long n = 0; for (int i = 0; i < 999999; i++) n += (\"\" + i).length();"
        main = f"public static void main(String[] a) {{ {body} System.out.println(n); }}"
        (self.dir / "Sum.java").write_text(f"class Sum {{ {main} }}")
        self.assert_as_alone("java", "-XX:-UsePerfData", "Sum.java")

    def test_go(self):
        need_tool("go")
        folder = self.run_command("go", "env", "GOROOT").stdout.strip()
        self.assert_as_alone(f"{folder}/bin/gofmt", f"{folder}/src/go/parser", f"{folder}/src/fmt")

    def record_tracer(self, *arguments, refusal="Operation not permitted"):
        """A tracer is refused if it attaches during a sample, as the manual says: up to 3 runs of
        strace in 100, at this rate. A recorder that stayed attached would fail each time."""
        for _ in range(4):
            result = self.record(*arguments, status=None)
            if refusal not in result.stderr:
                break
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def test_strace(self):
        script = ("sh", "-c", "seq 500000 | cksum")
        traced = self.record_tracer(*OFTEN, "--", "strace", "-qqo/dev/null", "-f", *script)
        self.assert_sampled(traced)
        self.assertTrue(traced.stdout, traced.stderr)
        self.assertEqual(traced.stdout, self.run_command(*script).stdout)

    def test_gdb(self):
        need_tool("gdb")
        gdb = ("gdb", "-batch", "-ex", "catch syscall exit_group", "-ex", "run", "-ex", "continue")
        said = self.record_tracer("-F200", "--", *gdb, "--args", puppet(), "spin=50")
        self.assertIn("exited normally", said.stdout)

    def test_leak_sanitizer(self):
        program = workload("shares.c", "-fsanitize=leak")
        refusal = "LeakSanitizer has encountered a fatal error"
        said = self.record_tracer("-F200", "--", program, "mixed", 100, refusal=refusal).stderr
        self.assertNotIn("LeakSanitizer", said)
