"""kprof-record --jit, on the real runtimes."""

import os
import pathlib
import platform
import re
import shutil
import subprocess

import harness
from harness import need_tool, workload
from jitted import WORKLOADS, JitCase, java_classes
from naming import NO_CACHE

JAVA_CALLS = [f"Nested.{name}(" for name in ("outer", "middle", "inner")]


class Commands(JitCase):
    def test_what_the_user_set_stays_and_wins(self):
        env = {"JAVA_TOOL_OPTIONS": "-Da='b c'", "NODE_OPTIONS": "--no-warnings",
               "COMPlus_PerfMapEnabled": "2", "DOTNET_ReadyToRun": "1"}
        lines = self.sample("--jit", "--", "env", env=env).stdout.splitlines()
        seen = dict(line.split("=", 1) for line in lines if "=" in line)
        self.assertRegex(seen["JAVA_TOOL_OPTIONS"], r"PreserveFramePointer.* -Da='b c'$")
        self.assertRegex(seen["NODE_OPTIONS"], r"--perf-basic-prof.* --no-warnings$")
        self.assertEqual(seen["DOTNET_ReadyToRun"], "1")
        self.assertNotIn("DOTNET_PerfMapEnabled", seen)
        self.assertIn("DOTNET_PerfMapEnabled=3", self.sample("--jit", "--", "env").stdout)
        self.assertNotIn("PerfMap", self.sample("--", "env").stdout)

    def test_the_whole_system_is_not_asked(self):
        self.assertIn("--jit acts only on", self.record("--jit", "-a", status=125).stderr)

    def test_node(self):
        need_tool("node")
        script = ("node", "--no-turbo-inlining", WORKLOADS / "nested.js")
        self.sample(NO_CACHE, "--jit", "-g", "--", *script)
        self.assert_understood("outer ", "middle ", "inner ")
        self.assertEqual(list(self.dir.glob("*.log")), [])

    def test_node_leaves_no_log_but_the_users_own(self):
        need_tool("node")
        (self.dir / "below").mkdir()
        worker = "new (require('worker_threads').Worker)('1', {eval: true})"
        script = 'node -e 1; cd below; node -e "$0"; node -e "process.chdir(\'..\')"; node --prof -e 1'
        self.sample(NO_CACHE, "--jit", "--", "sh", "-c", script, worker)
        (log,) = self.dir.rglob("*.log")
        self.assertIn("profiler,", log.read_text(errors="replace"))

    def test_java(self):
        self.sample(NO_CACHE, "--jit", "-g", "--", "java", "-XX:-Inline", "-cp", java_classes(),
                    "Nested")
        self.assertEqual(os.listdir(self.dir), ["session.dat"])
        self.assert_understood(*JAVA_CALLS)
        self.assertIn("only now and then", self.summary())

    def test_keep_last_holds_the_code_of_its_samples(self):
        if platform.machine() != "x86_64":
            self.skipTest("needs x86-64")
        need_tool("node")
        node = ("node", "--no-opt", WORKLOADS / "calls.js", 1, "step")
        self.sample(NO_CACHE, "--jit", "-g", "--keep-last=300ms", "--", "timeout", 1.5, *node,
                    status=124)
        dump = self.convert("--no-perf-data", "--dump").stdout
        sampled = {int(ip, 16) & -128 for ip in re.findall(r" ip=(\w+) JS:", dump)}
        saved = {int(at, 16) for at in re.findall(r"CODE_WINDOW .* start=(\w+)", dump)}
        self.assertGreaterEqual(2 * len(sampled & saved), len(sampled))
        self.assertTrue(saved)

    def test_a_jvm_that_is_killed_has_been_asked(self):
        java = ("java", "-XX:-Inline", "-cp", java_classes(), "Service")
        recorder = self.start_sampling(NO_CACHE, "--jit", "--", *java)
        self.expect(recorder, "ready")
        self.await_file()
        note = harness.wait_until(lambda: self.note_with(b"Nested.inner"), "the JVM has answered")
        os.kill(note.pid, 9)
        self.finish(recorder, 137)
        for left in (f"/tmp/.java_pid{note.pid}", *pathlib.Path("/tmp").glob(f"hsperf*/{note.pid}")):
            os.unlink(left)
        self.assertTrue(any("Nested.inner" in name for name in self.names("[anon]")))


class Running(JitCase):
    def attach_to_java(self, *flags, user=None, recorder_user=None):
        """Returns what the recorder said. The JVM must go on undisturbed."""
        java = ("java", "-XX:-Inline", "-XX:+PreserveFramePointer", *flags, "-cp", java_classes())
        jvm = self.start_dialogue(self.start, *java, "Service", user=user, stderr=subprocess.STDOUT)
        self.expect(jvm, "ready")
        said = self.sample(NO_CACHE, "--jit", "-g", "--duration=600ms", "-p", jvm.pid,
                           user=recorder_user).stderr
        self.assertEqual((jvm.communicate(timeout=harness.TIMEOUT)[0], jvm.returncode), ("", 0))
        self.assertFalse(os.path.exists(f"/tmp/.attach_pid{jvm.pid}"))
        return said

    def test_a_jvm_is_asked(self):
        self.attach_to_java()
        self.assert_understood(*JAVA_CALLS)

    def test_a_jvm_of_another_user(self):
        self.attach_to_java(user=harness.NOBODY)
        self.assertIn("Nested.inner", self.names("[anon]").most_common(1)[0][0])

    def test_a_jvm_that_leaves_signals_alone_listens_from_its_start(self):
        self.attach_to_java("-Xrs", user=harness.NOBODY, recorder_user=harness.NOBODY)
        self.assertIn("Nested.inner", self.names("[anon]").most_common(1)[0][0])

    def test_a_jvm_that_takes_no_requests_is_left_alone(self):
        cases = ((), "DisableAttachMechanism"), (("-Xrs",), "SIGQUIT"), (("-XX:-UsePerfData",), "hsperf")
        for flags, cause in cases:
            self.assertIn(cause, self.attach_to_java("-XX:+DisableAttachMechanism", *flags))
            self.assert_nameless(self.names("[anon]"))

    def test_a_process_that_only_has_a_jvms_library_is_left_alone(self):
        library = shutil.copy(workload("named.c", "-DHOT=hot", "-DLIBRARY", "-fPIC", "-shared"),
                              self.dir / "libjvm.so")
        env = {"LD_PRELOAD": str(library)}
        target = self.start_dialogue(self.start, workload("generated.c"), "pause", env=env)
        self.expect(target, "paused")
        self.sample(NO_CACHE, "--jit", "--duration=200ms", "-p", target.pid)
        target.communicate(timeout=harness.TIMEOUT)
        self.assertEqual(target.returncode, 0)
