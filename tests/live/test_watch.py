"""--live on a pseudo-terminal, and the recorder with a converter that runs beside it."""

import collections
import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pyroscope
from harness import (
    TIMEOUT,
    Case,
    need_feature,
    need_perf_events,
    need_plain_signals,
    need_root,
    need_tool,
    program,
    recorder_command,
    wait_until,
    workload,
)
from stream_builder import CALLCHAIN, MS, START, Binary, Stream

APP = Binary("/example/app", ["_start", "main", "parse", "walk", "evil\033[2Jname"])
ENTER, LEAVE, CLEAR = "\033[?1049h", "\033[?1049l", "\033[H\033[2J"


class Terminal:
    """An xterm, as far as the tests need one: each new table is painted in full."""

    def __init__(self, case):
        self.master, self.slave = pty.openpty()
        case.addCleanup(os.close, self.master)
        case.addCleanup(os.close, self.slave)
        self.case, self.text, self.modes = case, "", termios.tcgetattr(self.slave)
        self.resize(24, 100)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def start(self, *command, stdin=None):
        def take_terminal():
            fcntl.ioctl(1, termios.TIOCSCTTY)

        files = {"stdin": stdin or self.slave, "stdout": self.slave, "stderr": self.slave}
        options = {"start_new_session": True, "preexec_fn": take_terminal, **files}
        return self.case.start(*command, env={"TERM": "xterm", "PS1": "ready>"}, **options)

    def press(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.text += os.read(self.master, 65536).decode(errors="replace")
        return self.text

    def screen(self):
        text = self.read().rsplit(CLEAR, 1)[-1]
        return re.sub(r"(\033\[[?\d;]*[a-zA-Z]|\033\(B|\s)+", " ", text)

    def shows(self, pattern):
        return wait_until(lambda: re.search(pattern, self.screen()), f"the screen has {pattern}")

    def is_restored(self):
        text = self.read()
        return termios.tcgetattr(self.slave) == self.modes and text.rfind(LEAVE) > text.rfind(ENTER)


def first_row(name):
    return rf"binary [\d.]+% [\d.]+% {name} "


class Feed:
    """A stream that is written a second at a time."""

    def __init__(self, pipe):
        self.pipe, self.stream, self.sent = pipe, Stream(fields=CALLCHAIN), 0
        pipe.write(self.stream.header)
        self.stream.run(10, "app", APP)

    def second(self, *stacks):
        stream = self.stream
        for stack in stacks:
            stream.sample(10, APP["_start"], *(APP[name] for name in stack.split()))
        stream.now += 1000 * MS - (stream.now - START) % (1000 * MS) + 1000
        stream.round()
        self.pipe.write(b"".join(stream.blocks[self.sent :]))
        self.pipe.flush()
        self.sent = len(stream.blocks)


class Screen(Case):
    def setUp(self):
        super().setUp()
        need_feature("HAVE_NCURSES")
        need_plain_signals()
        self.terminal = Terminal(self)

    def watch(self, *flags):
        command = (program("kprof-convert"), "--live", "--no-perf-data", *flags, "-")
        converter = self.terminal.start(*command, stdin=subprocess.PIPE)
        feed = Feed(converter.stdin)
        feed.second("main parse", "main parse", "main walk parse", f"main {APP.names[4]}")
        self.terminal.shows(r"1\.0 s.* 75.00% 75.00% parse app .*evil\\x1b\[2Jname.* q quit")
        return converter, feed

    def test_a_change_of_phase_shows_within_three_seconds(self):
        need_perf_events()
        target = self.start(workload("phases.c"))
        flags = ("--live", "-g", "-F", "50", "-p", target.pid, "--convert-args", "--folded out")
        recorder = self.terminal.start(*recorder_command(flags))
        # By the recording's own clock, which a busy machine does not stretch.
        self.assertLess(float(self.terminal.shows(r"([\d.]+) s, .*quit")[1]), 1)
        seen = float(self.terminal.shows(r"([2-9]\.0) s, .*" + first_row("first_phase"))[1])
        target.send_signal(signal.SIGUSR1)
        changed = float(self.terminal.shows(r"([\d.]+) s, .*" + first_row("second_phase"))[1])
        self.assertLessEqual(changed - seen, 3)
        self.terminal.press("q")
        wait_until(lambda: self.terminal.read() and recorder.poll() is not None, "it ends")
        self.assertEqual(recorder.returncode, 0)
        self.assertTrue(self.terminal.is_restored())
        self.assertIn("main;second_phase", (self.dir / "out").read_text())
        self.assertEqual([path.name for path in self.dir.iterdir()], ["out"])

    def test_keys(self):
        converter, feed = self.watch("--folded", "out")
        for keys, pattern in (
            ("\r", r"Callers of parse .* 50.00% main app 25.00% walk app Up"),
            ("\033OB\r", r"Callers of walk .* 25.00% main app Up"),
            ("\033OD\033ODs", r"by total .*" + first_row("_start")),
            ("sp", r"by self \(paused\)"),
        ):
            self.terminal.press(keys)
            self.terminal.shows(pattern)
        feed.second(*["main walk"] * 9)
        time.sleep(0.2)
        self.terminal.shows(first_row("parse"))
        self.terminal.press("p")
        self.terminal.shows(first_row("walk"))
        self.terminal.press("q")
        wait_until(self.terminal.is_restored, "the terminal is restored")
        time.sleep(0.2)
        feed.second()
        self.assertEqual(converter.wait(TIMEOUT), 0)
        self.assertIn("main;walk ", (self.dir / "out").read_text())

    def test_a_resize_redraws(self):
        self.watch()
        self.terminal.resize(5, 70)
        self.terminal.shows(first_row("parse") + "app Up/Down")

    def test_every_end_restores_the_terminal(self):
        for number in (None, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            self.terminal = Terminal(self)
            converter, _ = self.watch()
            self.assertFalse(self.terminal.is_restored())
            if not number:
                converter.stdin.close()
            while number and converter.poll() is None:
                converter.send_signal(number)
                time.sleep(0.1)
            self.assertEqual(converter.wait(TIMEOUT), -number if number else 3)
            self.assertTrue(self.terminal.is_restored(), number)
            if not number:
                self.assertIn("no end mark", self.terminal.read().rsplit(LEAVE)[-1])

    def test_ctrl_z_and_fg(self):
        need_perf_events()
        need_tool("bash")
        target, terminal = self.start(workload("phases.c")), self.terminal
        terminal.start("bash", "--norc", "--noediting", "-i")
        terminal.press(" ".join(recorder_command(("--live", "-p", target.pid))) + "\n")
        terminal.shows("first_phase")
        terminal.press("\032")
        wait_until(lambda: "Stopped" in terminal.read(), "the job stops")
        self.assertTrue(terminal.is_restored())
        self.assertLess(terminal.text.rfind(LEAVE), terminal.text.find("Stopped"))
        terminal.press("fg\n")
        wait_until(lambda: ENTER in terminal.read().split("Stopped")[1], "the screen is back")
        terminal.press("\003")
        wait_until(lambda: "ready>" in terminal.read().rsplit(ENTER)[-1], "the shell is back")
        self.assertTrue(terminal.is_restored())


class Beside(Case):
    def test_plain_tables_when_there_is_no_terminal(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        converter = self.start(program("kprof-convert"), "--live", "--top", "1", "-", **pipes)
        feed = Feed(converter.stdin)
        feed.second("main parse")
        lines = [converter.stdout.readline().decode().split() for _ in range(8)]
        self.assertEqual(lines[1:3], [["self", "total", "function", "binary"], lines[6]])
        self.assertEqual(lines[6], ["100.00%", "100.00%", "parse", "app"])
        feed.second("main walk")
        lines = [converter.stdout.readline().decode().split() for _ in range(4)]
        self.assertEqual((lines[0][0], lines[2][:3]), ("2.0", ["80.00%", "80.00%", "walk"]))

    def test_a_mistake_in_convert_args_runs_no_command(self):
        for words, arguments in (
            ("--bogus", "--bogus"),
            ("nowhere", "--folded nowhere/out"),
            ("would overwrite", "--every 1s --folded out"),
            ("gone.dat", "--diff gone.dat"),
            ("gone", "--vmlinux gone"),
            ("out.svg", "-l out.svg"),
            ("--convert-args", "--version"),
        ):
            result = self.record("--convert-args", arguments, "touch", "ran", status=125)
            self.assertIn(words, result.stderr)
            self.assertEqual(list(self.dir.iterdir()), [])

    def test_intervals_of_a_real_run_add_up(self):
        script = f"timeout 0.4 {workload('phases.c')}; sleep 0.5; ls -R /usr/include >/dev/null"
        self.record("-g", "--off-cpu", "--cmdlines", "sh", "-c", script)
        self.convert("--every", "100ms", "--pprof", "%n.pb.gz")
        for event in ("cpu-clock", "offcpu-time"):
            flags = ("--weight", "period", "--event", event)
            whole = self.folded(*flags)
            self.assertTrue(whole)
            self.assertEqual(self.folded(*flags, *self.dir.glob("*.pb.gz")), whole)

        def by_cmdline(*flags):
            text = self.convert("--json", "--by", "cmdline", "--no-perf-data", *flags).stdout
            counts = collections.Counter()
            for report in re.split(r'(?m)^(?={"version")', text)[1:]:
                for row in json.loads(report)["events"][1]["by"]:
                    counts[row["cmdline"]] += row["period"]
            return counts["sleep 0.5"]

        self.assertGreater(by_cmdline("--every", "100ms"), 300 * MS)
        self.assertEqual(by_cmdline("session.dat", "session.dat"), 2 * by_cmdline())

    def test_a_converter_that_has_all_of_the_stream_is_waited_for(self):
        need_perf_events()
        target = self.start(workload("phases.c"))
        options = ("--convert-args=--folded out", "-F10", "-ecpu-clock:u", "-p", target.pid)
        command = recorder_command(options)
        recorder = self.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        while "Ctrl-C stops" not in (line := recorder.stderr.readline()):
            self.assertTrue(line)
        converter = int(self.run_command("ps", "-opid=", "--ppid", recorder.pid).stdout)
        os.kill(converter, signal.SIGSTOP)
        recorder.terminate()
        try:
            self.assertRaises(subprocess.TimeoutExpired, recorder.wait, 4)
        finally:
            os.kill(converter, signal.SIGCONT)
        self.assertEqual((recorder.wait(TIMEOUT), (self.dir / "out").exists()), (0, True))

    def test_the_system_is_pushed_by_service(self):
        need_root()
        need_feature("HAVE_LIBCURL")
        server = pyroscope.Server()
        self.addCleanup(server.close)
        target = self.start(workload("phases.c"))
        for times in (("--keep-last", "300ms", "--duration", "1200ms"), ("--duration", "500ms")):
            self.record("-a", "-g", *times)
            dump = self.convert("--dump", "--no-perf-data").stdout
            first = re.search(rf"(CGROUP|SAMPLE) \S+ pid={target.pid} ", dump)[1]
            self.assertEqual(first, "CGROUP", times)
        flags = ("--push", server.url, "--json")
        report = json.loads(self.convert(*flags, env={"no_proxy": "127.0.0.1"}).stdout)
        self.assertEqual(sum(u.profile.total for u in server.uploads), report["events"][0]["period"])
