"""Each refusal names its cause, runs nothing, and leaves the previous recording alone."""

import os
import pathlib
import pty
import re
import resource
import shutil
import signal
import subprocess

import harness
import recorded
from harness import NOBODY
from recorded import limited, puppet

COMMAND = ("--", "touch", "ran")


class Refusals(recorded.RecordCase):
    def refuse(self, pattern, *arguments, status=125, under=(), **options):
        (self.dir / "session.dat").write_text("before")
        before = sorted(self.dir.iterdir())
        recorder = harness.program("kprof-record")
        said = self.run_command(*under, recorder, *arguments, status=status, **options).stderr
        self.assertRegex(said.replace("\n", " "), pattern)
        self.assertEqual(sorted(self.dir.iterdir()), before)
        self.assertEqual((self.dir / "session.dat").read_text(), "before")
        return said

    def test_usage(self):
        for pattern, *arguments in (
            ("nothing to record",),
            ("--frequency: unknown option.*mean --freq", "--frequency", "9", *COMMAND),
            ("did you mean --off-cpu", "--offcpu", *COMMAND),
            ("--output: the value is missing before --", "-o", *COMMAND),
            ("--output: the value is missing before -g", "-o", "-g", *COMMAND),
            ("-g takes no value.*--call-graph fp", "-g", "fp", *COMMAND),
            ("the number 2.*-p 12,34", "-p", "1", "2"),
            ("--convert-args: error in parameter quoting", "--convert-args", "a\\", *COMMAND),
            ("--freq: it must be more than 0", "-F", "0", *COMMAND),
            ("--count: 'many' is not a whole number", "-c", "many", *COMMAND),
            ("--duration: '5 days' is not a time", "--duration", "5 days", *COMMAND),
            ("'lbr' is not none, fp, dwarf", "--call-graph", "lbr", *COMMAND),
            ("at most 65528 bytes", "--call-graph", "dwarf,1M", *COMMAND),
            ("limit of 1G", "-m", "2G", *COMMAND),
            ("-F and -c both", "-F", "9", "-c", "9", *COMMAND),
            ("choose one target", "--all-cpus", "-p", "1"),
            ("--no-inherit needs", "-a", "-i"),
            ("--convert-args '-o FILE'", "--convert", "-o", "x", *COMMAND),
            ("may wake on any CPU", "--off-cpu", "-C", "0", *COMMAND),
            ("--branch-trace sets its own", "--branch-trace", "-g", *COMMAND),
            ("CPU 60000 is offline.*choose among", "-C", "60000", *COMMAND),
            ("there is no process 4194304", "-p", "4194304"),
            ("there is no thread 4194304", "-t", "4194304"),
            ("no cgroup no/such|not mounted", "-G", "no/such"),
        ):
            with self.subTest(arguments):
                self.refuse(pattern, *arguments)

    def test_help_and_version(self):
        recorder = harness.program("kprof-record")
        self.assertIn("--keep-last=TIME", self.run_command(recorder, "--help").stdout)
        self.assertRegex(self.run_command(recorder, "--version").stdout, r"^kprof-record \d")

    def test_a_command_that_cannot_run(self):
        harness.need_perf_events()
        for name, text in (
            ("script", "#!/bin/sh\r\n"),
            ("foreign", "\x7fELF\2\1\1\0\ntouch ran\n"),
        ):
            (self.dir / name).write_text(text)
            (self.dir / name).chmod(0o755)
        (self.dir / "data").write_text("")
        for status, pattern, name in (
            (127, "no-such-command: command not found", "no-such-command"),
            (127, "no/such: command not found", "no/such"),
            (127, "not found.*write ./foreign", "foreign"),
            (127, "not found.*sh -c", "touch ran"),
            (127, r"interpreter was not found.*'#!/bin/sh\\", "./script"),
            (126, "cannot run ./data: Permission denied", "./data"),
            (126, "cannot run ./foreign: Exec format error", "./foreign"),
        ):
            with self.subTest(name):
                self.refuse(pattern, "--", name, status=status)
        self.refuse("data: Permission denied", "--", "data", status=126, env={"PATH": "."})
        self.refuse("command not found", "-p", os.getpid(), "--", "no-such-command", status=127)

    def test_a_shut_folder_on_the_path_does_not_hide_a_misspelt_command(self):
        harness.need_perf_events(NOBODY)
        (self.dir / "shut").mkdir(0o700)
        options = {"status": 127, "user": NOBODY, "env": {"PATH": f"{self.dir}/shut:/bin"}}
        self.refuse("no-such-command: command not found", "--", "no-such-command", **options)

    def test_a_command_that_may_not_be_read(self):
        harness.need_perf_events(NOBODY)
        shutil.copy(shutil.which("true"), self.dir)
        (self.dir / "true").chmod(0o711)
        self.refuse("./true may be run but not read.*under sudo", "--", "./true", user=NOBODY)

    def test_an_output_that_cannot_be_written(self):
        harness.need_perf_events()
        self.refuse("cannot write no/such/file", "-o", "no/such/file", *COMMAND)
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        self.refuse("is a terminal", "-o", "-", *COMMAND, stdout=terminal)

    def test_a_disk_that_is_full_or_read_only_from_the_start(self):
        self.need_namespaces()
        harness.need_perf_events()
        (self.dir / "disk").mkdir()
        for options, cause in (("size=4k", "No space"), ("ro", "Read-only")):
            script = f'mount -t tmpfs -o {options} none disk && cd disk; echo >x; exec "$@"'
            under = ("unshare", "-m", "sh", "-c", script, "-")
            command = ("--", "touch", "../ran")
            self.refuse(f"cannot write session.dat: {cause}", *command, under=under)
            self.refuse(f"cannot write perf.data: {cause}", "--convert", *command, under=under)

    def test_another_users_file_in_a_shared_folder(self):
        harness.need_perf_events(NOBODY)
        self.dir.chmod(0o1777)
        arguments = ("--keep-last", "1", *COMMAND)
        self.refuse("session.dat belongs to another user", *arguments, user=NOBODY)
        os.chown(self.dir / "session.dat", NOBODY, NOBODY)
        (self.dir / "session.dat.old").touch()
        self.refuse("session.dat.old belongs to another user", *arguments, user=NOBODY)

    def test_root_does_not_write_through_another_users_symlink(self):
        self.need_system_wide()
        (self.dir / "link").symlink_to("session.dat")
        os.lchown(self.dir / "link", NOBODY, NOBODY)
        self.refuse("symlink of user 65534", "-o", "link", *COMMAND)

    def test_a_seccomp_filter(self):
        harness.need_perf_events()
        under = (harness.workload("deny_call.c"), "perf_event_open")
        for arguments in (("--sampler", "perf"), ("-e", "page-faults"), ("-a",), ("-b",)):
            pattern = "seccomp filter blocks perf_event_open.*--cap-add"
            self.refuse(pattern, *arguments, *COMMAND, under=under)

    def test_what_a_plain_user_may_not_see(self):
        self.need_confinement()
        for pattern, *arguments in (
            ("all processes is not allowed.*is 2.*CAP_PERFMON.*paranoid=0", "-a"),
            ("sampling the kernel is not allowed.*paranoid=1", "-e", "cpu-clock:k"),
            ("context-switches fires only in the kernel.*paranoid=1", "-e", "context-switches"),
            (r"belongs to another user \(uid 0\)", "-p", os.getpid()),
        ):
            with self.subTest(arguments):
                self.refuse(pattern, *arguments, *COMMAND, user=NOBODY)

    def test_a_process_that_hides_from_its_user(self):
        self.need_confinement()
        target = self.start_dialogue(self.start, puppet(), "hide", "pause", user=NOBODY)
        self.expect(target, "paused")
        self.refuse("not dumpable", "-p", target.pid, user=NOBODY)

    def test_a_process_under_another_group(self):
        self.need_confinement()
        harness.need_tool("setpriv")
        other = ("setpriv", "--reuid", NOBODY, "--regid", "1", "--clear-groups")
        target = self.start_dialogue(self.start, *other, puppet(), "pause")
        self.expect(target, "paused")
        self.refuse(r"another group \(gid 1\)", "-p", target.pid, user=NOBODY)

    def test_yama_is_named_when_the_stacks_of_waits_cannot_be_read(self):
        self.need_namespaces()
        self.need_confinement()
        harness.need_tool("setpriv")
        # A command that leaves our group is refused with the same errno as under Yama.
        script = (
            "mount -t tmpfs none $0; mkdir $0/yama; echo 1 >$0/yama/ptrace_scope;"
            'exec setpriv --bounding-set -all,+setgid "$@"'
        )
        under = ("unshare", "-m", "sh", "-ec", script, "/proc/sys/kernel")
        command = ("setpriv", "--regid", "1", "--clear-groups", "sleep", "100")
        recorder = self.start(
            *(*under, harness.program("kprof-record"), "--off-cpu", "--", *command),
            stderr=subprocess.PIPE,
            text=True,
        )
        while "kernel.yama.ptrace_scope is 1" not in (line := recorder.stderr.readline()):
            self.assertTrue(line)
        recorder.terminate()
        self.finish(recorder, 128 + signal.SIGTERM)

    def test_a_set_uid_command(self):
        harness.need_perf_events(NOBODY)
        self.need_set_uid()
        self.refuse("./id is set-uid.*under sudo", "--", "./id", user=NOBODY)
        (self.dir / "script").write_text("#!/bin/sh\n")
        (self.dir / "script").chmod(0o4755)
        self.record("--", "./script", user=NOBODY)
        os.chown(self.dir / "id", NOBODY, NOBODY)
        (self.dir / "id").chmod(0o4755)
        self.assertEqual(self.record("--", "./id", "-u").stdout, f"{NOBODY}\n")

    def test_a_process_that_has_exited(self):
        target = self.start("true")
        harness.wait_until(lambda: recorded.state_of(target.pid) == "Z", "it exits")
        self.refuse("has already exited", "-p", target.pid)

    def test_the_descriptor_limit_with_a_number_that_works(self):
        harness.need_perf_events()
        target = self.start_dialogue(self.start, puppet(), "spawn=20", "pause")
        self.expect(target, "spawning")
        self.expect(target, "paused")
        arguments = ("-p", target.pid, "--duration", "1ms")
        said = self.refuse("hard limit is 100", *arguments, **limited(resource.RLIMIT_NOFILE, 100))
        needed = int(re.search(r"needs (\d+) descriptors", said)[1])
        self.record(*arguments, **limited(resource.RLIMIT_NOFILE, needed))

    def test_rings_shrink_to_the_lock_limit(self):
        self.need_confinement()
        options = {"user": NOBODY, **limited(resource.RLIMIT_MEMLOCK, 4 << 20)}
        run = self.recording("-m", "512M", "--", puppet(), "spin=20", **options)
        self.assertRegex(self.said, "rings hold .*, not 537 MB.*ulimit -l")
        self.assertTrue(run.samples)

    def test_a_lock_limit_that_is_used_up(self):
        # A user of its own, as the allowance is shared by all of a user's processes.
        user = 60000 + os.getpid() % 4000
        self.need_confinement()
        options = {"user": user, **limited(resource.RLIMIT_MEMLOCK, 0)}
        for number in range(40):
            recorder = self.start_dialogue(
                self.start_recorder, "-o", number, "--", puppet(), "pause", **options
            )
            if not recorder.stdout.readline():
                break
        self.refuse("smallest rings.*locked memory.*ulimit -l", *COMMAND, **options)

    def test_a_rate_above_the_ceiling_is_clamped(self):
        run = self.recording("-e", "cpu-clock", "-F", "100000000", "--", "true")
        self.assertIn(f"at {run.events[0].rate} Hz, not 100000000", self.said)
        run = self.recording("-e", "cpu-clock", "-c", "1", "--", "true")
        self.assertIn(f"every {run.events[0].rate} ns", self.said)

    def test_hardware_that_is_not_there(self):
        harness.need_perf_events()
        if not harness.kernel_refusal(harness.CYCLES):
            self.skipTest("this machine has a PMU")
        self.refuse("cycles.*-e cpu-clock|does not support cycles", "-e", "cycles", *COMMAND)
        self.refuse("no branch stacks", "-b", "-e", "cpu-clock", *COMMAND)
        if " bts " not in pathlib.Path("/proc/cpuinfo").read_text():
            self.refuse("no branch trace store", "--branch-trace", *COMMAND)

    def test_too_many_breakpoints_leave_no_child(self):
        harness.need_perf_events()
        _, event = self.watchpoint()
        self.refuse("no debug register is free", "-e", ",".join([event] * 20), *COMMAND)

    def test_a_proc_of_another_pid_namespace(self):
        self.need_namespaces()
        # LeakSanitizer cannot do without /proc either.
        env = {"LSAN_OPTIONS": "detect_leaks=0"}
        self.refuse("does not show.*mount -t proc", *COMMAND, under=("unshare", "-pf"), env=env)
