"""What the command-line and live tests share: the programs, workloads, users and perf."""

import atexit
import collections
import ctypes
import functools
import json
import os
import pathlib
import platform
import re
import shutil
import struct
import subprocess
import tempfile
import time
import unittest

TESTS = pathlib.Path(__file__).resolve().parent
BUILD = pathlib.Path(os.environ.get("KPROF_BUILD", ".")).resolve()
NOBODY = 65534
TIMEOUT = 120


@functools.cache
def shared_folder():
    """A folder that every user can read, for this run's programs."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="kprof-test-")).resolve()
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def _install_programs():
    for name in ("kprof-record", "kprof-convert"):
        if (BUILD / name).exists():
            shutil.copy(BUILD / name, shared_folder())


def program(name):
    """The path of one of our programs, copied to where `nobody` can run it."""
    _install_programs()
    if not (shared_folder() / name).exists():
        raise unittest.SkipTest(f"{name} is not built")
    return str(shared_folder() / name)


def recorder_command(arguments):
    """With cpu-clock unless an event is named: a PMU's cycles skid, and are throttled."""
    words = [str(word) for word in arguments]
    own = words[: words.index("--")] if "--" in words else words
    chooses = any(word.startswith(("-e", "--event", "--branch-trace")) for word in own)
    return (program("kprof-record"), *(() if chooses else ("-e", "cpu-clock")), *words)


def built_with(macro):
    return f"#define {macro} 1" in (BUILD / "config.h").read_text()


def need_feature(macro):
    if not built_with(macro):
        raise unittest.SkipTest(f"built without {macro}")


def need_64_bit_recorder():
    with open(program("kprof-record"), "rb") as recorder:
        if recorder.read(5) != b"\x7fELF\x02":
            raise unittest.SkipTest("needs a 64-bit recorder")


def is_sanitized():
    return bool(re.search(r"^CFLAGS = .*-fsanitize=", (BUILD / "Makefile").read_text(), re.M))


def has_thread_sanitizer():
    return "-fsanitize=thread" in (BUILD / "Makefile").read_text()


def need_plain_signals():
    if has_thread_sanitizer():
        raise unittest.SkipTest("ThreadSanitizer defers signals, and takes one for its own thread")


def need_tool(*names):
    for name in names:
        if not shutil.which(name):
            raise unittest.SkipTest(f"{name} is not installed")


def need_root():
    if os.geteuid() != 0:
        raise unittest.SkipTest("needs root")


# An event's type, config, and whether it leaves out the kernel.
USER_CLOCK, KERNEL_CLOCK, CYCLES = (1, 0, True), (1, 0, False), (0, 0, True)


@functools.cache
def kernel_refusal(event, uid=None):
    """Asks the kernel itself, so that a broken recorder fails the tests and does not skip them."""
    number = {"x86_64": 298, "i686": 336, "aarch64": 241, "s390x": 331}.get(platform.machine())
    if number is None:
        return "the tests do not know this CPU's perf_event_open"
    child = os.fork()
    if child == 0:
        if uid is not None:
            os.setuid(uid)
        kind, config, is_user_only = event
        disabled, exclude_kernel, exclude_hypervisor = 0x01, 0x20, 0x40
        flags = disabled | exclude_hypervisor | exclude_kernel * is_user_only
        attr = struct.pack("=II4QQ", kind, 64, config, 1000000, 0, 0, flags).ljust(64, b"\0")
        libc = ctypes.CDLL(None, use_errno=True)
        os._exit(0 if libc.syscall(number, attr, 0, -1, -1, 0) >= 0 else ctypes.get_errno())
    errnum = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return errnum and os.strerror(errnum)


def need_perf_events(uid=None):
    if uid is not None:
        need_root()
    if refusal := kernel_refusal(USER_CLOCK, uid):
        raise unittest.SkipTest(f"perf events are denied: {refusal}")


def need_kernel_names():
    """That this user may sample the kernel, and see its addresses."""
    if refusal := kernel_refusal(KERNEL_CLOCK):
        raise unittest.SkipTest(f"the kernel may not be sampled: {refusal}")
    with open("/proc/kallsyms") as symbols:
        if not any(int(line.split()[0], 16) for line in symbols):
            raise unittest.SkipTest("the kernel hides its addresses")


@functools.cache
def _compiler_works(compiler, flags):
    language = "c++" if "++" in compiler else "c"
    probe = [compiler, "-x", language, "-", "-o", str(shared_folder() / "probe"), *flags]
    source = b"#include <stdio.h>\nint main(void) { return 0; }"
    return subprocess.run(probe, input=source, capture_output=True).returncode == 0


def _copy_prebuilt(words, output):
    """A guest of `make vm-check` has no compiler."""
    built = pathlib.Path(os.environ["KPROF_WORKLOADS"], " ".join(words), "built")
    assert built.exists(), f"tests/vm/workloads needs the row: {' '.join(words)}"
    return str(shutil.copy(built, output))


@functools.cache
def workload(source, *flags, cc="gcc", name=None):
    """Builds tests/workloads/SOURCE at -O2 without frame pointers, once, and returns its path."""
    folder = pathlib.Path(tempfile.mkdtemp(dir=shared_folder()))
    folder.chmod(0o755)
    output = folder / (name or pathlib.Path(source).stem)
    if cc == "gcc" and "KPROF_WORKLOADS" in os.environ:
        return _copy_prebuilt((source, *flags), output)
    need_tool(cc)
    toolchain = tuple(f for f in flags if f.startswith(("-m32", "-static", "-fuse-ld")))
    if toolchain and not _compiler_works(cc, toolchain):
        raise unittest.SkipTest(f"{cc} cannot build with {' '.join(toolchain)}")
    command = [cc, "-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE"]
    subprocess.run([*command, TESTS / "workloads" / source, "-o", output, *flags], check=True)
    return str(output)


def wait_until(condition, what, timeout=30):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.005)
    return value


def binaries(report, event=0):
    """The rows of one event of a JSON report, by the last part of their path."""
    return {os.path.basename(row["path"]): row for row in report["events"][event]["binaries"]}


def symbols(report, binary=None, event=0):
    """Samples by function name, in one binary or in all."""
    counts = collections.Counter()
    for row in report["events"][event]["binaries"]:
        if binary in (None, row["path"], os.path.basename(row["path"])):
            counts.update({s["name"]: s["samples"] for s in row["symbols"]})
    return counts


def counts_by_binary(report):
    """(event, binary) -> (samples, period), in the shape of Case.perf_counts()."""
    counts = {}
    for event in report["events"]:
        for row in event["binaries"]:
            key = (event["name"], row["path"])
            samples, period = counts.get(key, (0, 0))
            counts[key] = (samples + row["samples"], period + row["period"])
    return counts


def parse_folded(text):
    """Weights by stack, each a tuple that starts with the comm."""
    stacks = collections.Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


class Case(unittest.TestCase):
    """Each test runs in an empty folder, `self.dir`, with a home of its own."""

    maxDiff = 4000

    def setUp(self):
        top = pathlib.Path(tempfile.mkdtemp(dir=shared_folder()))
        self.addCleanup(shutil.rmtree, top, ignore_errors=True)
        self.dir, self.home = top / "work", top / "home"
        for folder in (top, self.dir, self.home):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o777)
        dropped = ("SUDO_", "DEBUGINFOD_", "NO_COLOR", "COLUMNS")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        self.env.update(HOME=str(self.home), LC_ALL="C")

    def _options(self, user, env, options):
        if user is not None:
            need_root()
            options.update(user=user, group=user, extra_groups=[])
        return {"cwd": self.dir, "env": {**self.env, **(env or {})}, **options}

    def run_command(self, *command, status=0, user=None, env=None, **options):
        """Runs to the end and checks the exit status, unless `status` is None."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        if options["text"]:
            options["errors"] = "surrogateescape"
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = self._options(user, env, options)
        result = subprocess.run([str(word) for word in command], timeout=TIMEOUT, **options)
        if status is not None:
            self.assertEqual(result.returncode, status, f"{command}\n{result.stderr}")
        return result

    def start(self, *command, user=None, env=None, **options):
        """Starts a process that ends with the test at the latest."""
        options.setdefault("stdin", subprocess.DEVNULL)
        words = [str(word) for word in command]
        process = subprocess.Popen(words, **self._options(user, env, options))
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def need_set_uid(self):
        """Tries it on ./id, which stays. A nosuid mount or no_new_privs takes the effect away."""
        need_root()
        os.chmod(shutil.copy(shutil.which("id"), self.dir), 0o4755)
        if self.run_command("./id", "-u", user=NOBODY).stdout != "0\n":
            self.skipTest("set-uid has no effect here")

    def need_strace(self):
        need_tool("strace")
        if self.run_command("strace", "true", status=None).returncode:
            self.skipTest("ptrace is denied")

    def dump_across_bus_error(self, arguments, word, victim, status=0):
        """Empties `victim` once --dump prints `word`; returns the later lines, and stderr."""
        self.need_strace()
        watcher = ("strace", "-f", "-o", "signals", "-e", "trace=none", "-e", "signal=SIGBUS")
        command = (*watcher, program("kprof-convert"), "--no-perf-data", "--dump", *arguments)
        # LeakSanitizer does not work under ptrace.
        env = {"ASAN_OPTIONS": "detect_leaks=0:exitcode=99"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        converter = self.start(*command, env=env, **pipes)
        # It stands still while its long output is not read.
        self.assertTrue(any(word in line for line in converter.stdout))
        os.truncate(self.dir / victim, 0)
        rest, said = converter.stdout.readlines(), converter.stderr.read()
        self.assertEqual(converter.wait(TIMEOUT), status, said)
        self.assertIn("SIGBUS", (self.dir / "signals").read_text())
        return rest, said

    def record(self, *arguments, **options):
        need_perf_events(options.get("user"))
        return self.run_command(*recorder_command(arguments), **options)

    def convert(self, *arguments, **options):
        return self.run_command(program("kprof-convert"), *arguments, **options)

    def report(self, *arguments, **options):
        return json.loads(self.convert("--json", *arguments, **options).stdout)

    def folded(self, *arguments, **options):
        """Samples by stack."""
        flags = ("--no-perf-data", "--folded", "-", "--weight", "samples")
        return parse_folded(self.convert(*flags, *arguments, **options).stdout)

    def perf(self, *arguments, **options):
        need_tool("perf")
        return self.run_command("perf", *arguments, **options)

    def perf_counts(self, path="perf.data"):
        """(event, binary) -> (samples, period) as perf reads them, with our names for binaries."""
        fields = ("-G", "--no-itrace", "-F", "event,period,ip,dso")
        counts = {}
        for line in self.perf("script", "-f", "-i", path, *fields).stdout.splitlines():
            match = re.match(r"\s*(\d+)\s+(.+?):\s+[0-9a-f]+ \((.*)\)$", line)
            self.assertTrue(match, line)
            binary = re.sub(r"^(/tmp/perf-\d+\.map|//anon)$", "[anon]", match[3])
            if module := re.search(r"([^/]+)\.ko(\.\w+)?$", binary):
                binary = f"[{module[1].replace('-', '_')}]"
            samples, period = counts.get((match[2], binary), (0, 0))
            counts[match[2], binary] = (samples + 1, period + int(match[1]))
        return counts
