"""CPython's frames among the native ones. KPROF_PYTHONS names the versions, as in '3.11 3.14t'."""

import collections
import functools
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import unittest

import harness
from harness import NOBODY, TESTS, need_root, need_tool, workload
from on_timer import need_timer

VERSIONS = os.environ.get("KPROF_PYTHONS", "3.9 3.15").split()
PROBE = harness.BUILD / "tests" / "python_probe"
NO_CACHE = "--no-buildid-cache"
EVALUATOR, MARK = "_PyEval_EvalFrameDefault", "[no Python frames]"
Python = collections.namedtuple("Python", "path minor headers library")


@functools.cache
def python(version):
    """The first on PATH that runs; a version manager's shim may not."""
    script = (
        "import json, sys, sysconfig as s; print(json.dumps([sys.executable, sys.version_info[1],"
        "s.get_path('include'), s.get_config_var('LIBDIR')]))"
    )
    paths = [os.path.join(folder, f"python{version}") for folder in os.get_exec_path()]
    for path in ["/usr/bin/python3"] if version == "system" else paths:
        if os.access(path, os.X_OK):
            result = subprocess.run([path, "-c", script], capture_output=True, text=True)
            if result.returncode == 0:
                return Python(*json.loads(result.stdout))
    raise unittest.SkipTest(f"python {version} is not installed")


@functools.cache
def may_be_real_time():
    script = "import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(2))"
    return subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@functools.cache
def mixed():
    """The script and its library, where `nobody` can read them."""
    script = shutil.copy(TESTS / "workloads" / "mixed.py", harness.shared_folder())
    return "-S", script, workload("python_calls.c", "-shared", "-fPIC", name="libcalls.so")


def line_of(comment):
    lines = (TESTS / "workloads" / "mixed.py").read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"# {comment}"))


def calls(stack):
    """Of a stack, the functions of the script and of its library."""
    found = (re.fullmatch(r"py::(.*):.*/mixed\.py|(c_(?:left|right|calls_back))", f) for f in stack)
    return tuple(match[1] or match[2] for match in found if match)


def count(stacks, wanted):
    return sum(weight for stack, weight in stacks.items() if wanted(stack))


def cpu_ticks(process):
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def thread_names(process):
    command = f"cat /proc/{process.pid}/task/*/comm"
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout.split()


class Case(harness.Case):
    version = "system"

    def setUp(self):
        super().setUp()
        self.python = python(self.version)
        self.env["LC_ALL"] = "C.UTF-8"

    def run_parts(self, *parts, flags=("-g",), **options):
        """Returns the CPU time of each function, by the script's own clocks."""
        command = (self.python.path, *mixed(), *parts)
        return json.loads(self.record(NO_CACHE, *flags, "--", *command, **options).stdout)

    def stacks(self, *arguments):
        return self.folded("--no-inline", *arguments)

    def summary(self, *arguments):
        return " ".join(self.convert("--no-perf-data", *arguments).stdout.split())

    def assert_seen(self, stacks, *wanted, least=20):
        """That so many stacks end with these calls."""
        seen = count(stacks, lambda stack: calls(stack)[-len(wanted) :] == wanted)
        self.assertGreaterEqual(seen, least, {calls(stack) for stack in stacks})

    def assert_mostly_joined(self, stacks, share=0.95):
        """Without real-time priority, a busy machine delays many switches past the limit."""
        joined = count(stacks, lambda stack: stack[1] != "[truncated]" and calls(stack))
        marked = count(stacks, lambda stack: MARK in stack)
        self.assertGreater(joined, (share if may_be_real_time() else 0.7) * (joined + marked))

    def assert_right_pairs(self, stacks):
        pairs = collections.Counter()
        for stack, weight in stacks.items():
            pairs[calls(stack)[-2:]] += weight
        right = pairs["left", "c_left"] + pairs["right", "c_right"]
        wrong = sum(n for p, n in pairs.items() if len(p) == 2 and p[1].startswith("c_")) - right
        self.assertGreater(right, 20)
        # Root has none. Others have about half of the 1%, which so few samples can miss by chance.
        chance = 0 if os.geteuid() == 0 else 4 * (0.01 * right) ** 0.5
        self.assertLess(wrong, 0.01 * right + chance, pairs)


class EachVersion:
    def test_the_layout_is_that_of_its_headers(self):
        if not os.path.exists(f"{self.python.headers}/internal/pycore_runtime.h"):
            self.skipTest("its headers are not installed")
        theirs = self.run_command(workload("python_headers.c", f"-I{self.python.headers}")).stdout
        binaries = [self.python.path, *re.findall(r"/\S+/libpython\S+", self.libraries())]
        ours = self.run_command(PROBE, "layout", binaries[-1]).stdout
        ours, theirs = (dict(map(str.split, text.splitlines())) for text in (ours, theirs))
        self.assertEqual(ours, {**dict.fromkeys(ours, "0"), **theirs})

    def libraries(self):
        return self.run_command("ldd", self.python.path, status=None).stdout

    def test_line_tables_read_as_python_reads_them(self):
        script = TESTS / "workloads" / "python_lines.py"
        codes = json.loads(self.run_command(self.python.path, script).stdout)
        words = [word for first, table, lines in codes for word in (first, 2 * len(lines), table)]
        ours = self.run_command(PROBE, "lines", self.python.minor, *words).stdout.splitlines()
        self.assertEqual(len(ours), len(codes))
        for row, (_, _, lines) in zip(ours, codes):
            found = [line and int(word) for word, line in zip(row.split(), lines)]
            self.assertEqual(found, lines)

    def test_shares_and_callers(self):
        spent = self.run_parts(*["shares"] * 4)
        stacks = self.stacks()
        self.assert_mostly_joined(stacks)
        samples = {
            name: count(stacks, lambda s: any(c.split(".")[-1] == name for c in calls(s)))
            for name in spent
        }
        for name in spent:
            shares = (found[name] / sum(found.values()) for found in (samples, spent))
            self.assertAlmostEqual(*shares, delta=0.03, msg=(name, samples, spent))
        root = ("<module>", "shares", "timed")
        self.assert_seen(stacks, *root, "calls_c", "c_calls_back", "called_back", "c_right")
        self.assert_seen(stacks, *root, "drive", "coroutine", "inner_coroutine", "burn")
        self.assert_seen(stacks, *root, "shares.<locals>.<lambda>", "generator", "burn")
        self.assert_seen(stacks, "timed", "in_thread", "burn")
        self.assert_seen(stacks, "Shape.area", "burn")
        self.assert_seen(stacks, "Shape.größe", "burn", least=10)
        self.assert_seen(
            stacks, "Shape.Inner.面积", "Shape.Inner.面积.<locals>.𠀀", "burn", least=10
        )

    def test_turns_of_100_microseconds_join_rightly(self):
        self.run_parts("turns")
        self.assert_right_pairs(self.stacks())

    def test_deep_recursion(self):
        if harness.has_thread_sanitizer():
            self.skipTest("under ThreadSanitizer, the thread runs on before 300 frames are read")
        self.run_parts("deep")
        self.assert_seen(self.stacks(), "<module>", "deep", *["recurse"] * 301, "burn")

    def test_lines_forks_and_recompiled_code(self):
        self.run_parts("lines", "recompiled", "forks")
        rows = self.report("--no-perf-data", "--lines")["events"][0]["lines"]
        by_line = {r["line"]: r["samples"] for r in rows if r["file"] == mixed()[1]}
        for name in ("c_left", "c_right"):
            self.assertGreater(by_line.get(line_of(f"line of {name}"), 0), 10, by_line)
        stacks = self.stacks()
        self.assert_seen(stacks, "in_child", "burn")
        made = collections.Counter()
        for stack, weight in stacks.items():
            names = re.search(r"made_([a-z]+)_*:<([a-z]+)_*>.*;c_(left|right)", ";".join(stack))
            made[names and len(set(names.groups()))] += weight
        self.assertGreater(made[1], 80)
        self.assertEqual(made[2], 0)


class AtLength:
    """For `make verify`: with enough samples to tell 99% from less."""

    def test_99_percent_of_all_stacks_are_complete(self):
        need_root()
        self.run_parts(*["shares", "turns"] * 3)
        stacks = self.stacks()
        short = count(stacks, lambda stack: MARK in stack or stack[1] == "[truncated]")
        total = sum(stacks.values())
        print(f"# {self.version}: {100 - 100 * short / total:.2f}% of {total} stacks are complete")
        self.assertLess(short, 0.01 * total)
        self.assert_right_pairs({s: n for s, n in stacks.items() if "shares" not in calls(s)})


_checks = (EachVersion, AtLength) if "KPROF_PYTHONS" in os.environ else (EachVersion,)
for _version in ("system", *VERSIONS):
    _name = "Python_" + _version.replace(".", "_")
    globals()[_name] = type(_name, (*_checks, Case), {"version": _version})


class Targets(Case):
    def serve(self, *prefix, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = self.start(*prefix, self.python.path, *mixed(), "serves", **pipes, **options)
        self.assertEqual(server.stdout.readline(), b"ready\n")
        return server

    def attach(self, *arguments):
        harness.need_perf_events()
        recorder = self.start(*harness.recorder_command((NO_CACHE, "-q", *arguments)))
        harness.wait_until(lambda: "kprof-python" in thread_names(recorder), "it has readers")
        return recorder

    def test_without_privilege(self):
        self.run_parts(*["shares"] * 4, user=NOBODY)
        self.assert_mostly_joined(self.stacks(), share=0.7)

    def test_a_real_time_thread_is_not_given_later_frames(self):
        if not may_be_real_time():
            self.skipTest("real-time priority is denied")
        self.assert_no_later_frames("outranks")

    def test_a_reader_that_was_moved_gives_no_later_frames(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("needs two CPUs")
        self.assert_no_later_frames("banishes")

    def assert_no_later_frames(self, part):
        self.run_parts(part)
        stacks = {stack: n for stack, n in self.stacks().items() if "c_left" in stack}
        self.assertGreater(count(stacks, lambda stack: MARK in stack), 50)
        self.assertEqual(count(stacks, lambda stack: "doze" in calls(stack)), 0)

    def test_memory_that_may_not_be_read(self):
        self.run_parts("hides", user=NOBODY)
        self.assertGreater(count(self.stacks(), lambda stack: MARK in stack), 150)
        self.assertIn("the recorder may not read the process's memory", self.summary())

    def test_the_timer_sampler(self):
        need_timer()
        flags = ("--sampler", "timer", "--off-cpu")
        self.run_parts("turns", "turns", "turns", "waits", flags=flags, user=NOBODY)
        stacks = self.stacks("--event", "cpu-clock")
        self.assert_mostly_joined(stacks)
        self.assert_right_pairs(stacks)
        self.assert_seen(self.stacks("--event", "offcpu-time"), "waits", "nap", least=2)

    def test_a_running_process_and_the_whole_system(self):
        need_root()
        harness.need_plain_signals()
        server = self.serve()
        for target in (("-p", server.pid), ("-a",)):
            recorder = self.attach("-g", *target)
            start = cpu_ticks(server)
            harness.wait_until(lambda: cpu_ticks(server) > start + 10, "it has run")
            recorder.send_signal(signal.SIGINT)
            self.assertEqual(recorder.wait(harness.TIMEOUT), 0)
            self.assert_seen(self.stacks(), "serves", "Shape.area", "burn", least=10)

    def test_a_child_in_a_pid_namespace(self):
        need_root()
        need_tool("unshare")
        for version in ("system", VERSIONS[0]):
            command = ("unshare", "--pid", "--fork", python(version).path, *mixed(), "forks")
            self.record(NO_CACHE, "-g", "--", *command)
            self.assert_seen(self.stacks(), "in_child", "burn")

    def test_a_library_that_is_loaded_late(self):
        library = f"{self.python.library}/libpython3.{self.python.minor}.so.1.0"
        if not os.path.exists(library):
            self.skipTest("libpython is not installed")
        host = workload("python_host.c")
        self.record(NO_CACHE, "-g", "--", host, library, self.python.path, *mixed(), "forks")
        self.assert_seen(self.stacks(), "in_child", "burn")

    def test_waits_have_their_python_line(self):
        for user in (None, NOBODY):
            self.run_parts("waits", flags=("--off-cpu", "-o", f"{user}.dat"), user=user)
            waits = self.report("--no-perf-data", "--lines", f"{user}.dat")["events"][-1]
            top = waits["lines"][0]
            self.assertEqual((top["file"], top["line"]), (mixed()[1], line_of("line of sleep")))
            self.assertGreater(top["period"], 0.19e9)

    def test_keep_last_keeps_the_names_and_an_old_wait(self):
        server = self.serve()
        flags = (NO_CACHE, "--off-cpu", "--keep-last", "600ms", "--duration", "1200ms")
        self.record(*flags, "-p", server.pid)
        running = self.stacks("--event", "cpu-clock")
        self.assert_seen(running, "serves", "Shape.area", "burn", least=3)
        self.assert_seen(self.stacks("--event", "offcpu-time"), "parked", least=1)

    def test_the_program_goes_on_if_the_recorder_is_killed(self):
        server = self.serve()
        self.attach("-g", "-p", server.pid).kill()
        server.stdin.close()
        self.assertEqual(server.wait(harness.TIMEOUT), 0)

    def test_other_programs_get_no_reader(self):
        script = "cat /proc/$PPID/task/*/comm; $0 -S -c 'import time; time.sleep(0.2)'; echo after"
        script += "; cat /proc/$PPID/task/*/comm"
        for flags in (("-g",), ("-g", "--no-interpreters"), ()):
            said = self.record(NO_CACHE, *flags, "--", "sh", "-c", script, self.python.path).stdout
            found = ["kprof-python" in part for part in said.split("after")]
            self.assertEqual(found, [False, flags == ("-g",)])


class Outputs(Case):
    def test_the_names_need_no_binaries(self):
        self.run_parts("forks")
        (self.dir / "empty").mkdir()
        self.assert_seen(self.stacks(NO_CACHE, "--symfs", "empty"), "in_child", "burn")

    def test_perf_reads_the_names(self):
        self.run_parts("forks")

        def burns(stack):
            return calls(stack)[-2:] == ("in_child", "burn")

        wanted = count(self.stacks(), burns)
        self.assertGreater(wanted, 20)
        self.convert()
        script = self.perf("script", "-f", "--no-inline", "-F", "ip,sym").stdout
        self.assertEqual(len(re.findall(r"py::burn:\S+\s+\S+ py::in_child:", script)), wanted)
        again = self.stacks("perf.data")
        self.assertEqual(count(again, burns), wanted)

    def test_more_frames_than_are_read(self):
        self.run_parts("deeper")
        deepest = max(self.stacks(), key=len)
        self.assertEqual(deepest[1], "[truncated]")
        self.assertGreater(calls(deepest).count("recurse"), 2000)
        self.assertIn("too many Python frames", self.summary())

    def test_frame_pointers_still_give_the_python_stack(self):
        self.run_parts("forks", flags=("--call-graph", "fp"))
        self.assert_seen(self.stacks(), "in_child", "burn")

    def test_a_stripped_interpreter_with_a_cold_part(self):
        """Before 3.11 evaluators are counted, so each part must be known for one."""
        need_tool("strip", "nm")
        self.python = python(VERSIONS[0])
        if f"{EVALUATOR}.cold" not in self.run_command("nm", self.python.path).stdout:
            self.skipTest("its evaluator is in one part")
        self.run_command("strip", "-o", "stripped", self.python.path)
        self.env["PYTHONHOME"] = os.path.dirname(self.python.library)
        self.run_parts("rare", flags=("-g", "--no-interpreters"))
        self.convert()
        script = self.perf("script", "-f", "--no-inline", "-F", "ip,sym").stdout
        self.assertGreater(script.count(f"{EVALUATOR}.cold"), 20)
        self.python = self.python._replace(path=self.dir / "stripped")
        self.run_parts("rare")
        stacks = self.stacks()
        self.assert_seen(stacks, "<module>", "rare", "Rare.__imatmul__", "burn")
        self.assert_mostly_joined(stacks)

    def test_annotation_has_lines_and_no_instructions(self):
        self.run_parts("forks")
        flags = ("--no-perf-data", "--annotate", f"py::burn:{mixed()[1]}")
        annotation = self.report(*flags)["events"][0]["annotation"]
        hottest = max(annotation["lines"], key=lambda row: row["samples"])
        self.assertIn("turn", hottest["text"])
        self.assertEqual(annotation["instructions"], [])

    def test_no_interpreters(self):
        self.run_parts("forks", flags=("-g", "--no-interpreters"))
        self.assertEqual(count(self.stacks(), lambda stack: calls(stack) or MARK in stack), 0)

    def test_an_unknown_version_gets_native_frames_and_a_note(self):
        need_tool("nm", "objdump")
        if self.python.minor < 11:
            self.skipTest("its binary does not state its version")
        version = self.run_command(self.python.path, "-c", "import sys; print(sys.hexversion)")
        image = pathlib.Path(self.python.path).read_bytes()
        symbols = self.run_command("nm", "-D", self.python.path).stdout
        address = re.search(r"(\w+) R Py_Version", symbols)
        if not address:
            self.skipTest("its interpreter is in a library")
        header = self.run_command("objdump", "-hj.rodata", self.python.path).stdout
        columns = re.search(r"\.rodata(.*) 2\*", header)[1].split()
        _, start, _, offset = (int(column, 16) for column in columns)
        at = int(address[1], 16) - start + offset
        self.assertEqual(int.from_bytes(image[at : at + 4], "little"), int(version.stdout))
        future = self.dir / "future"
        future.write_bytes(image[: at + 2] + bytes([99]) + image[at + 3 :])
        future.chmod(0o755)
        self.record(NO_CACHE, "-g", "--", future, *mixed(), "forks")
        self.assertEqual(count(self.stacks(), lambda stack: calls(stack) or MARK in stack), 0)
        self.assertIn("the interpreter is not a 64-bit CPython 3.9 to 3.15", self.summary())
