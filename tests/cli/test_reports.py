"""The summary, JSON, folded stacks, flame graph, pprof and dump of streams with known contents."""

import collections
import fcntl
import gzip
import os
import pty
import random
import re
import struct
import subprocess
import termios
import time
import tty
import xml.etree.ElementTree as ElementTree

import stream_builder as sb
from harness import Case, binaries, need_tool, parse_folded, program, symbols
from reporting import SVG, flat, svg_frames, svg_stacks, table
from stream_builder import MS

STREAM_ID = 512
# The example has 100 ms of cpu-clock, so these are milliseconds and percentages at once.
SELF = {"parse": 30, "pack": 25, "flush": 15, "sum": 14, "copy_page": 8, "script": 7, "walk": 1}


def leaves(stacks):
    weights = collections.Counter()
    for stack, weight in stacks.items():
        weights[stack[-1]] += weight
    return weights


class Reports(Case):
    def setUp(self):
        super().setUp()
        self.save(sb.example())

    def save(self, stream, name="session.dat"):
        (self.dir / name).write_bytes(bytes(stream if sb.END in stream.types else stream.end()))

    def text(self, *arguments):
        return self.convert(*arguments).stdout

    def pprof(self, *arguments):
        need_tool("go")
        return self.run_command("go", "tool", "pprof", *arguments, "pprof.gz").stdout

    def pprof_flat(self, *arguments):
        top = self.pprof("-top", "-nodefraction=0", "-unit=ms", *arguments)
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +\S+ +\S+% +(.*)$", top, re.MULTILINE)
        return {name: int(weight) for weight, name in rows if int(weight)}

    def on_terminal(self, *arguments, columns=80, stream="stdout", until=None, **options):
        """What a terminal is sent. `until` gets the process before the terminal is read."""
        near, far = pty.openpty()
        self.addCleanup(os.close, near)
        tty.setraw(far)
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        options["env"] = {"TERM": "xterm", **options.get("env", {})}
        process = self.start(program("kprof-convert"), *arguments, **{stream: far}, **options)
        os.close(far)
        if until:
            until(process)
        shown = b""
        try:
            while piece := os.read(near, 65536):
                shown += piece
        except OSError:  # EIO is a terminal's end of file.
            pass
        self.status = process.wait()
        return shown.decode()


class Agreement(Reports):
    def test_every_output_has_perfs_shares_of_unequal_periods(self):
        text = self.text("-l", "--folded", "folded", "--flamegraph", "svg", "--pprof", "pprof.gz")
        stacks = parse_folded((self.dir / "folded").read_text())
        in_ns = {name: ms * MS for name, ms in SELF.items()}
        self.assertEqual(leaves(stacks), in_ns)
        self.assertEqual(svg_stacks(self.dir / "svg"), stacks)
        rows = {row[3]: float(row[0][:-1]) for row in table(text, "function +binary")}
        self.assertEqual({name: share for name, share in rows.items() if share}, SELF)
        rows = self.report("-l")["events"][0]["binaries"]
        self.assertEqual({s["name"]: s["period"] for b in rows for s in b["symbols"]}, in_ns)

        # perf takes kernel and JIT names from the machine that it runs on.
        self.convert("--event", "cpu-clock")
        report = self.perf("report", "--no-children", "-g", "none", "--sort", "symbol").stdout
        shares = {name: float(share) for share, name in re.findall(r"(\S+)% +\[.\] (\S+)", report)}
        self.assertEqual(sorted(shares.values()), sorted(SELF.values()))
        for name in SELF.keys() - {"copy_page", "script"}:
            self.assertEqual(shares[name], SELF[name])
        self.assertEqual(self.pprof_flat(), SELF)

    def test_weight_in_samples(self):
        self.convert("--weight", "samples", "--flamegraph", "svg", "--pprof", "pprof.gz")
        counts = symbols(self.report("-l"))
        self.assertEqual(leaves(self.folded()), counts)
        self.assertEqual(leaves(svg_stacks(self.dir / "svg")), counts)
        self.assertEqual(self.pprof_flat("-unit=count"), counts)

    def test_pprof_has_types_labels_and_build_ids(self):
        self.convert("--pprof", "pprof.gz")
        raw = self.pprof("-raw")
        self.assertIn("cpu-clock/nanoseconds[dflt] page-faults/count", raw)
        self.assertIn(f"/example/app {binaries(self.report())['app']['build_id']} [FN]", raw)
        self.assertIn("[truncated]", raw)
        self.assertEqual(self.pprof_flat("-tagfocus=comm=worker"), {"sum": 12})
        self.assertEqual(self.pprof_flat("-tagfocus=tid=11"), {"sum": 12})
        self.assertEqual(self.pprof_flat("-tagfocus=pid=20"), {"pack": 25, "flush": 15, "walk": 1})
        faults = self.pprof_flat("-sample_index=page-faults", "-unit=count")
        self.assertEqual(faults, {"parse": 3, "tool_main": 1})

    def test_pprof_grows_with_the_stacks_and_not_with_the_events(self):
        stream = flat({}, events=[(f"e{i}", sb.PAGE_FAULTS) for i in range(2000)])
        for event in range(0, 2000, 2):
            for cpu in (0, 1):
                stream.sample(10, 0x400204, 0x400304, event=event, period=event + 1, cpu=cpu)
        stream.sample(10, 0x400204, event=4, period=7)
        self.save(stream)
        self.convert("--pprof", "pprof.gz", "--by", "cpu")
        self.assertLess(len(gzip.decompress((self.dir / "pprof.gz").read_bytes())), 30_000)
        for name, expected in {"e4": {"main": 10, "_start": 7}, "e1998": {"main": 3998}}.items():
            self.assertEqual(self.pprof_flat(f"-sample_index={name}", "-unit=count"), expected)


class Summary(Reports):
    def test_as_a_pipe_gets_it(self):
        self.assertEqual(
            self.convert("-l", "--top", "2", "--event", "cpu-clock", env={"TZ": "CET-1"}).stdout,
            """app input
Started at 2001-09-09T02:46:40.000+01:00
Wall time 190 ms, CPU time 100 ms.

cpu-clock: 16 samples, 100 ms

   share  samples  binary
  40.00%        2  /example/tool
  31.00%        7  /example/app
  29.00%        7  (3 more)
 100.00%       16  total

   self   total  samples  function   binary
 30.00%  38.00%        6  parse      app
 25.00%  25.00%        1  pack       tool
 45.00%                9  (10 more)

With only 16 samples the shares are rough; record for longer, or raise -F.
cpu-clock: 2 samples were lost in the whole recording, as the rings were full; raise -m, or lower the rate.
cpu-clock: the kernel throttled sampling 1 time, so busy spells are undercounted; lower the rate.
1 of 16 stacks (6.2%) are [truncated]. In 1, the frame-pointer chain breaks in /example/app; record with -g, which needs none.
""",
        )

    def test_recursion_counts_once_in_a_total(self):
        self.assertIn(["1.00%", "15.00%", "1", "walk", "app"], table(self.text("-l"), "n +binary"))

    def test_top_cuts_the_text_and_never_the_json(self):
        self.save(flat({f"f{i}": 1 for i in range(50)}))
        self.assertEqual(table(self.text("-l"), "n +binary")[20:], [["60.00%", "30", "(32 more)"]])
        self.assertEqual(len(table(self.text("-l", "--top", "0"), "n +binary")), 52)
        self.assertEqual(len(symbols(self.report("-l", "--top", "1"))), 50)

    def test_by_each_key(self):
        for key, expected in {
            "comm": {"app": 48, "tool": 40, "worker": 12},
            "pid": {10: 59, 20: 41},
            "tid": {10: 47, 20: 41, 11: 12},
            "cpu": {0: 49, 1: 10, 2: 41},
        }.items():
            rows = self.report("--by", key)["events"][0]["by"]
            self.assertEqual([(r[key], r["period"] // MS) for r in rows], list(expected.items()))
            shown = [(r[2].split()[0], r[0]) for r in table(self.text("--by", key), "st binary")]
            self.assertEqual(shown, [(str(k), f"{ms}.00%") for k, ms in expected.items()])

    def test_a_row_of_by_time_is_what_time_takes(self):
        rows = table(self.text("--by", "time", "-l"), "hottest function")
        self.assertEqual([row[2] for row in rows[:2]], ["0.000,0.005", "0.005,0.010"])
        busy = [row for row in rows if row[1] != "0"]
        self.assertEqual([row[3] for row in busy], ["parse (79%)", "sum (64%)", "pack (62%)"])
        for row in busy:
            self.assertEqual(self.report("--time", row[2])["events"][0]["samples"], int(row[1]))

    def test_two_builds_of_one_path_are_told_apart(self):
        stream, rebuilt = flat({"old": 2}), sb.Binary("/example/app", ["_start", "new"])
        stream.run(20, "app", rebuilt)
        stream.sample(20, rebuilt["_start"])
        self.save(stream)
        self.assertIn(f"/example/app ({rebuilt.build_id.hex()[:8]})", self.text())

    def test_the_nearest_python_function(self):
        stream = sb.Stream(fields=sb.CALLCHAIN)
        python = sb.Binary("/example/python3.13", ["_start", "eval", "add"])
        stream.run(10, "python", python)
        outer = stream.jit(10, "py::outer:/a.py")
        inner = stream.jit(10, "py::inner:/a.py", 0x8000000)
        stream.sample(10, python["_start"], outer, python["eval"])
        stream.sample(
            10, python["_start"], outer, python["eval"], inner, python["add"], period=3 * MS
        )
        self.save(stream)
        rows = [row[:2] + row[3:4] for row in table(self.text("-l"), "Python function +binary")]
        self.assertEqual(
            rows,
            [["75.00%", "75.00%", "py::inner:/a.py"], ["25.00%", "100.00%", "py::outer:/a.py"]],
        )

    def test_time_cuts_the_rows_of_by_time(self):
        rows = table(self.text("--by", "time", "--time", "0.1,0.11"), "hottest binary")
        self.assertEqual([row[1:3] for row in rows[::9]], [["7", "0.100,0.101"], ["0", "0.109,0.110"]])

    def test_a_process_has_its_own_name_and_not_a_threads(self):
        stream = flat({})
        stream.fork(10, 10, tid=11)
        stream.comm(10, "worker", tid=11)
        stream.sample(10, 0x400204, tid=11)
        self.save(stream)
        self.assertEqual(table(self.text("--by", "pid"), "hottest binary")[0][2], "10 app")

    def test_columns_line_up_in_a_pipe_but_for_an_outlier(self):
        self.save(flat({"a" * 200: 4, "b" * 70: 3, "c": 2}))
        lines = [line for line in self.text("-l").splitlines() if line.endswith("  app")]
        self.assertEqual([len(line) - len(lines[1]) for line in lines], [130, 0, 0, 0, 0])


class Waits(Reports):
    def setUp(self):
        super().setUp()
        self.save(self.waits(30))

    def waits(self, for_a_job):
        stream = sb.Stream([("offcpu-time", (1, 10))], sb.CALLCHAIN)
        app = sb.Binary("/example/app", ["_start", "take_job", "own_syscall"])
        libc = sb.Binary("/example/libc.so.6", ["init", "cond_wait", "futex_wait"], 0x7000000)
        (schedule,) = stream.kernel("schedule")
        stream.run(10, "app", app, libc)
        job, wait = (app["_start"], app["take_job"]), (libc["cond_wait"], libc["futex_wait"])
        stream.sample(10, *job, *wait, schedule, period=for_a_job * MS)
        stream.sample(10, *job, app["own_syscall"], schedule, period=10 * MS)
        return stream

    def test_a_wait_is_named_by_the_library_call_and_its_caller(self):
        self.assertEqual(
            table(self.text("-l"), "called by"),
            [
                ["75.00%", "1", "30.0 ms", "cond_wait", "take_job"],
                ["25.00%", "1", "10.0 ms", "own_syscall", "take_job"],
            ],
        )
        wait = self.report("-l")["events"][0]["waits"][0]
        self.assertEqual(
            (wait["call"], wait["name"], wait["period"]), ("cond_wait", "take_job", 30 * MS)
        )

    def test_by_and_lines_show_the_call_and_not_the_scheduler(self):
        text = self.text("-l", "--lines", "--by", "comm")
        self.assertEqual(
            table(text, "waits +comm +blocked most in"),
            [["100.00%", "2", "app", "cond_wait from take_job (75%)"]],
        )
        self.assertEqual([row[3] for row in table(text, "line +function")], ["take_job"])
        group = self.report("-l", "--by", "comm")["events"][0]["by"][0]
        self.assertEqual([row["call"] for row in group["waits"]], ["cond_wait", "own_syscall"])

    def test_diff_compares_the_calls(self):
        self.save(self.waits(90), "base.dat")
        self.assertEqual(
            [(row[0], row[5]) for row in table(self.text("--diff", "base.dat"), "share +wait")],
            [
                ("-60.0 ms", "cond_wait from take_job"),
                ("~ +0 ns", "own_syscall from take_job"),
                ("-60.0 ms", "total"),
            ],
        )
        change = self.report("--diff", "base.dat")["diff"]["events"][0]["waits"][0]
        self.assertEqual((change["call"], change["change"]), ("cond_wait", -60 * MS))


class Doubts(Reports):
    def test_a_sound_profile_has_no_notes(self):
        self.save(flat({"work": 200}))
        self.assertEqual(self.report("-l")["notes"], [])

    def test_loss_and_multiplexing(self):
        stream = flat({"work": 150})
        stream.totals(lost=10, dropped=40, dropped_stacks=7, enabled=1000, running=400)
        self.save(stream)
        self.assertRegex(
            self.text(),
            r"50 samples were lost \(25.0%\), as the output was too slow.*\n.* 7 samples kept no stack.*\n.*ran 40.0% of the time",
        )

    def test_why_there_are_no_samples(self):
        for reason, event, length in (
            ("too short", sb.CPU_CLOCK, MS),
            ("hardly used the CPU", sb.CPU_CLOCK, 900 * MS),
            ("try -c 1", sb.PAGE_FAULTS, 900 * MS),
            ("before --delay did", sb.CPU_CLOCK, -MS),
        ):
            stream = sb.Stream([("event", event)])
            stream.now += length
            self.save(stream)
            text = self.text("-l", "--by", "time", "--flamegraph", "svg", "--pprof", "pprof.gz")
            self.assertRegex(text, f"There are no samples: .*{reason}")
            self.assertEqual(svg_frames(self.dir / "svg"), [])

    def test_full_rings_are_blamed_only_on_evidence(self):
        for recorded, cause in ((0, "kernel skipped ticks"), (10, "rings were full")):
            stream = flat({"work": 100})
            stream.lost(10, recorded)
            stream.totals(lost=10)
            self.save(stream)
            self.assertRegex(self.text(), f"10 samples were lost .*, as the {cause}")

    def test_cpu_time_that_was_not_sampled(self):
        for samples, note in ((100, "only 25% of the target's CPU time"), (0, "ran, but not")):
            stream = flat({"work": samples})
            stream.now = sb.START + 400 * MS
            self.save(stream.end(user_ns=400 * MS))
            self.assertIn(note, self.text())
        self.save(flat({"work": 370}).end(user_ns=400 * MS))
        self.assertNotIn("stand for only", self.text())

    def test_missing_time_gets_only_the_causes_that_are_in_evidence(self):
        def lose(stream):
            stream.totals(lost=300)

        def end_threads(stream):
            for pid in range(1000, 1400):
                stream.fork(10, pid)
                stream.exit(pid)

        causes = {
            "samples that were lost": (lose, [], 0),
            "400 threads that ended": (end_threads, [], 0),
            "was in the kernel": (None, [sb.EXCLUDE_KERNEL], 300),
            "where no counter ran": (lambda s: s.totals(enabled=100 * MS, running=100 * MS), [], 0),
            "no cause that the recording shows": (None, [], 300),
        }
        for cause, (change, flags, system) in causes.items():
            stream = flat({"work": 100}, flags=flags)
            if change:
                change(stream)
            stream.now = sb.START + 400 * MS
            self.save(stream.end(user_ns=(400 - system) * MS, system_ns=system * MS))
            text = " ".join(self.text().split())
            self.assertIn("300 ms is missing. About 300 ms", text)
            self.assertEqual([found for found in causes if found in text], [cause])

    def test_lost_samples_are_not_waiting(self):
        stream = flat({"work": 100}, target_kind=2)
        stream.now = sb.START + 1000 * MS
        stream.totals(lost=890, enabled=990 * MS, running=990 * MS)
        self.save(stream)
        self.assertIn("CPU time 990 ms.", self.text())
        self.assertNotIn("mostly waited", self.text())

    def test_a_target_that_mostly_waited(self):
        stream = flat({"work": 100})
        stream.now = sb.START + 1000 * MS
        self.save(stream.end(user_ns=100 * MS))
        self.assertRegex(self.text(), r"(?s)Wall time 1.00 s, CPU time 100 ms.*mostly waited.* 10%")

    def attached(self, flags, samples, enabled):
        """The summary of one second of a running process."""
        stream = flat({"work": samples}, target_kind=2, flags=flags)
        stream.now = sb.START + 1000 * MS
        stream.totals(enabled=enabled * MS, running=enabled * MS)
        self.save(stream)
        return self.text()

    def test_time_in_an_unsampled_kernel_is_not_waiting(self):
        text = self.attached([sb.EXCLUDE_KERNEL], 10, enabled=990)
        self.assertIn("CPU time 990 ms.", text)
        self.assertIn("980 ms may have been in the kernel, which cpu-clock leaves out", text)
        self.assertNotIn("mostly waited", text)
        self.assertIn("ran, but not where", self.attached([sb.EXCLUDE_KERNEL], 0, enabled=990))
        text = self.attached([sb.EXCLUDE_KERNEL], 140, enabled=150)
        self.assertIn("it ran 15% of the time", text)
        self.assertNotIn("leaves out", text)

    def test_time_that_no_counter_saw_is_not_waiting(self):
        self.assertNotIn("mostly waited", self.attached([], 10, enabled=0))

    def test_a_rare_event_at_a_frequency_says_nothing_of_the_cpu(self):
        stream = sb.Stream([("page-faults", sb.PAGE_FAULTS)], flags=[sb.FREQUENCY])
        stream.now += 900 * MS
        self.save(stream)
        self.assertIn("no samples: the event hardly occurred", self.text())

    def test_a_period_of_1_cannot_be_lowered(self):
        self.save(sb.Stream([("page-faults", sb.PAGE_FAULTS)], period=1))
        self.assertIn("no samples: the event did not occur.", self.text())

    def test_one_event_is_singular(self):
        self.save(flat({"work": 1}, period=1, events=[("page-faults", sb.PAGE_FAULTS)]))
        self.assertIn("page-faults: 1 sample, 1 event\n", self.text())

    def test_the_idle_part_of_the_kernel(self):
        stream = flat({"work": 6}, target_kind=3)
        idle, copy = stream.kernel("idle", "copy")
        stream.sample(0, idle, period=3 * MS)
        stream.sample(10, copy)
        self.save(stream)
        self.assertIn("75.0% of the kernel's share was idle (30.0% of all)", self.text())

    def test_missing_names_and_lines(self):
        stream = flat({"work": 3000})
        stream.sample(10, 0x999999)
        self.save(stream)
        text = self.text("--lines")
        self.assertIn("No names for 0.1% of the samples, in [unknown]: no recorded mapping", text)
        self.assertIn("No source line for 100.0% of the samples; build with -g", text)

    def test_generated_code_needs_no_build_flag(self):
        stream = flat({})
        stream.sample(10, stream.jit(10, "script"))
        self.save(stream)
        self.assertNotIn("build with -g", self.text("--lines"))

    def test_a_note_is_about_one_event_and_has_its_share(self):
        stream = flat({"work": 6}, events=[("cpu-clock", sb.CPU_CLOCK), ("faults", sb.PAGE_FAULTS)])
        stream.sample(10, 0x400010, period=4 * MS)
        for _ in range(200):
            stream.sample(10, 0x400204, period=1, event=1)
        self.save(stream)
        self.assertRegex(
            self.text("-l"),
            "(?s)only 7 samples of cpu-clock .*No names for 40.0% of cpu-clock, in /example/app",
        )

    def test_slight_gaps_with_one_cause_share_a_note(self):
        stream = flat({"work": 494})
        for i in (1, 2, 3):
            library = sb.Binary(f"/example/lib{i}.so", ["init"], i << 28)
            stream.mmap(10, library)
            for _ in range(i):
                stream.sample(10, library.base + 0x10)
        self.save(stream)
        first, rest = (note for note in self.report("-l")["notes"] if "No names" in note)
        self.assertIn("0.6% of the samples, in /example/lib3.so", first)
        self.assertEqual(rest, "No names for up to 0.4% in 2 more binaries.")


class Terminal(Reports):
    LONG = "begin::" + "vector<basic_string<char>>::" * 9 + "end()"

    def test_long_names_are_shortened_only_on_a_terminal(self):
        path = "/example/" + "folder/" * 20 + "a-program-with-a-rather-long-name"
        self.save(flat({self.LONG: 5, "短" * 70: 3}, path=path, target="word " * 50))
        self.assertIn(f" {self.LONG} ", self.text("-l"))
        for flags in (("-l", "--lines", "--by", "tid"), ("--diff", "session.dat")):
            for columns in (80, 70, 132):
                shown = self.on_terminal(*flags, columns=columns, env={"NO_COLOR": "1"})
                self.assertRegex(shown, r"begin::\S*\.\.\.\S*end\(\)")
                widest = max(len(line) + line.count("短") for line in shown.splitlines())
                self.assertEqual(widest, columns, shown)

    def test_a_long_path_keeps_its_last_part(self):
        name = "_json.cpython-313-x86_64-linux-gnu.so"
        self.save(flat({"work": 1}, path="/example/" + "folder/" * 9 + name))
        self.assertIn(f"  /example/folder/fold.../{name}\n", self.on_terminal())

    def test_colour_only_on_a_terminal_that_wants_it(self):
        self.assertIn("\033[1m", self.on_terminal())
        self.assertNotIn("\033", self.on_terminal(env={"NO_COLOR": "1"}))
        self.assertNotIn("\033", self.on_terminal(env={"TERM": "dumb"}))
        self.assertNotIn("\033", self.text())

    def test_binary_data_is_kept_off_a_terminal(self):
        for option in ("-o", "--pprof"):
            self.assertEqual(
                (self.on_terminal(option, "-", stderr=subprocess.DEVNULL), self.status), ("", 2)
            )

    def test_a_slow_conversion_shows_a_bar_and_wipes_it(self):
        stream = flat({"work": 1})
        for _ in range(300):
            stream.sample(10, 0x400304)
            stream.samples *= 100
            stream.round()
        self.save(stream)

        def stall(process):
            process.stdout.read(1)
            time.sleep(1.2)
            process.stdout.read()

        flags = ("--dump", "--no-perf-data")
        shown = self.on_terminal(*flags, stream="stderr", stdout=subprocess.PIPE, until=stall)
        self.assertRegex(shown, r"\[#+ *\] +\d+%[^\n]*\r")
        piped = self.start(
            program("kprof-convert"), *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        stall(piped)
        self.assertNotIn(b"\r", piped.stderr.read())


class Filters(Reports):
    def test_each_applies_to_every_output(self):
        for flags, ms in (
            (("--comm", "worker"), 12),
            (("--comm", "worker, tool"), 52),
            (("--comm", "worker", "--comm", "tool"), 52),
            (("--pid", "20"), 41),
            (("--tid", "11,20"), 53),
            (("--cpu", "1-2"), 51),
            (("--cpu", "0x1", "--pid", " 10 "), 10),
            (("--time", "50ms,"), 62),
            (("--time", ",0.15"), 60),
            (("--time", " 50 MS , 0.15s "), 22),
            (("--event", "CPU-Clock"), 100),
        ):
            with self.subTest(flags):
                report = self.report(
                    *flags, "--folded", "folded", "--flamegraph", "svg", "--pprof", "pprof.gz"
                )
                self.assertEqual(report["events"][0]["period"], ms * MS)
                self.assertEqual(
                    sum(parse_folded((self.dir / "folded").read_text()).values()), ms * MS
                )
                self.assertEqual(svg_frames(self.dir / "svg")[0].width, ms * MS)
                dumped = re.findall(r"cpu-clock period=(\d+)", self.text("--dump", *flags))
                self.assertEqual(sum(map(int, dumped)), ms * MS)
                periods = (
                    p for (event, _), (_, p) in self.perf_counts().items() if event == "cpu-clock"
                )
                self.assertEqual(sum(periods), ms * MS)
                self.assertEqual(sum(self.pprof_flat().values()), ms)

    def test_event_picks_the_stacks(self):
        self.assertEqual(
            leaves(self.folded("--event", "page-faults")), {"parse": 1, "tool_main": 1}
        )

    def test_nothing_matches(self):
        for flags, listed in (
            (("--comm", "nobody"), "comms: app, worker, tool"),
            (("--event", "cycles"), "events: cpu-clock, page-faults"),
            (("--pid", "1"), "pids: 10, 20"),
            (("--tid", "1"), "tids: 10, 11, 20"),
            (("--cpu", "3"), "CPUs: 0, 1, 2"),
            (("--time", "5,"), "times: 0 to 190 ms"),
        ):
            sentence = f"No sample matches the filters: the recording has 18 samples; {listed}."
            self.assertIn(sentence, self.text(*flags, "--flamegraph", "svg", "--pprof", "pprof.gz"))
            self.assertIn(sentence, self.convert("--json", *flags).stderr)
            self.assertIn(sentence, self.convert("--dump", *flags).stderr)


class Diff(Reports):
    def setUp(self):
        super().setUp()
        self.save(flat({"slow": 600, "same": 300, "gone": 100}, "old", "/before/old"), "base.dat")
        self.save(flat({"fresh": 100, "same": 310, "slow": 90}, "new", "/after/new"))

    def changes(self):
        rows = self.report("--diff", "base.dat")["diff"]["events"][0]["functions"]
        rows = [row for row in rows if row["samples"] or row["base_samples"]]
        return [(row["name"], row["change"], row["noise"]) for row in rows]

    def test_functions_match_across_a_rebuild_and_a_new_name(self):
        self.assertEqual(
            table(self.text("--diff", "base.dat"), "function"),
            [
                ["-510 ms", "600 ms", "60.0%", "90.0 ms", "18.0%", "slow"],
                ["+100 ms", "0 ns", "0.0%", "100 ms", "20.0%", "fresh"],
                ["-100 ms", "100 ms", "10.0%", "0 ns", "0.0%", "gone"],
                ["~ +10.0 ms", "300 ms", "30.0%", "310 ms", "62.0%", "same"],
                ["-500 ms", "1.00 s", "100.0%", "500 ms", "100.0%", "total"],
            ],
        )
        self.assertEqual(self.changes()[::3], [("slow", -510 * MS, False), ("same", 10 * MS, True)])

    def test_the_graph_is_red_blue_and_grey(self):
        self.convert("--diff", "base.dat", "--flamegraph", "svg")
        frames = {frame.name: frame for frame in svg_frames(self.dir / "svg")}
        self.assertRegex(frames["fresh"].colour, r"#ff(..)\1")
        self.assertRegex(frames["slow"].colour, r"#(..)\1ff")
        self.assertRegex(frames["same"].colour, r"#(..)\1\1")
        self.assertEqual(
            frames["slow"].details,
            "90 samples, 90.0 ms, 18.00%; before: 600 samples, 600 ms, 60.00%",
        )
        self.assertEqual((frames["gone"].colour, frames["gone"].width), ("#8282ff", 100 * MS))
        self.assertEqual(frames["all"].width, 1500 * MS)

    def test_a_compilers_copies_match_their_function(self):
        before = {"sort.llvm.123": 200, "scan.isra.0": 100, "main.part": 50, "a.coldest": 50}
        self.save(flat(before), "base.dat")
        self.save(flat({"sort.llvm.456": 200, "scan.constprop.1.isra.0": 60, "scan.cold": 40}))
        expected = {"sort": 0, "scan": 0, "main.part": -50 * MS, "a.coldest": -50 * MS}
        self.assertEqual({name: change for name, change, _ in self.changes()}, expected)
        self.convert("--diff", "base.dat", "--flamegraph", "svg")
        self.assertEqual(leaves(svg_stacks(self.dir / "svg")).keys(), expected.keys())

    def test_totals_count_callees_without_l_too(self):
        rows = self.report("--diff", "base.dat")["events"][0]["functions"]
        self.assertIn(("main", 500), [(row["name"], row["total_samples"]) for row in rows])

    def test_events_that_differ_are_named(self):
        events = [("cycles", sb.CYCLES), ("cpu-clock:u", sb.CPU_CLOCK)]
        self.save(flat({"slow": 600}, events=events))
        text = self.text("--diff", "base.dat", "--flamegraph", "svg")
        self.assertIn("cycles is not in base.dat, so it is not compared.", text)
        self.assertIn("cpu-clock:u, against cpu-clock in base.dat", text)
        self.assertNotIn("red grew", (self.dir / "svg").read_text())

    def test_the_graph_is_of_an_event_that_both_have(self):
        stream = flat({"slow": 6}, events=[("cycles", sb.CYCLES), ("cpu-clock", sb.CPU_CLOCK)])
        stream.sample(10, 0x400204, event=1)
        self.save(stream)
        text = self.text("--diff", "base.dat", "--flamegraph", "svg")
        self.assertIn("flame graphs show cpu-clock; --event picks another", text)
        self.assertIn("red grew", (self.dir / "svg").read_text())
        self.assertIn("graphs show cycles", self.text("--folded", "f"))
        self.assertNotIn("graphs show", self.text("--folded", "f", "--event", "cycles"))

    def test_exact_counts_have_no_noise(self):
        faults = {"events": [("page-faults", sb.PAGE_FAULTS)], "period": 1}
        self.save(flat({"touch": 300}, **faults), "base.dat")
        self.save(flat({"touch": 301}, **faults))
        self.assertEqual(self.changes(), [("touch", 1, False)])

    def test_by_is_not_dropped(self):
        self.assertEqual(
            table(self.text("--diff", "base.dat", "--by", "comm"), "st function")[0][2], "new"
        )

    def test_a_base_that_is_unfit(self):
        base = (self.dir / "base.dat").read_bytes()
        (self.dir / "base.dat").write_bytes(base[:-1])
        self.assertIn(
            "In base.dat: The input is incomplete", self.convert("--diff", "base.dat", status=3).stdout
        )
        self.save(flat({"slow": 1}, events=[("cycles", sb.CYCLES)]), "base.dat")
        self.assertIn(
            "cycles against cpu-clock", self.convert("--diff", "base.dat", status=1).stderr
        )
        self.assertIn("--diff: cannot open none", self.convert("--diff", "none", status=1).stderr)


class FlameGraph(Reports):
    def test_tooltips_kinds_and_title(self):
        self.convert("--flamegraph", "svg")
        frames = {frame.name: frame for frame in svg_frames(self.dir / "svg")}
        self.assertEqual(frames["parse"].details, "7 samples, 38.0 ms, 38.00%")
        self.assertEqual(frames["copy_page"].details, "1 sample, 8.00 ms, 8.00%; kernel")
        self.assertEqual(frames["script"].details, "1 sample, 7.00 ms, 7.00%; JIT")
        strongest = [
            max("rgb", key=lambda c: bytes.fromhex(frames[name].colour[1:])["rgb".index(c)])
            for name in ("parse", "script", "copy_page")
        ]
        self.assertEqual(strongest, ["r", "g", "b"])
        self.assertIn(">app input</text>", (self.dir / "svg").read_text())

        self.save(flat({"other": 2, "parse": 1}, events=[("cycles", sb.CYCLES)], period=1500))
        self.convert("--flamegraph", "svg", "--title", "My title")
        parse = next(frame for frame in svg_frames(self.dir / "svg") if frame.name == "parse")
        self.assertEqual(parse.colour, frames["parse"].colour)
        self.assertEqual(parse.details, "1 sample, 1,500 events, 33.33%")
        self.assertIn(">My title</text>", (self.dir / "svg").read_text())

    def test_code_with_no_name_tells_its_file(self):
        stream, library = flat({}), sb.Binary("/example/libz.so", ["init"], 0x7000000)
        stream.mmap(10, library)
        stream.sample(10, 0x400204, 0x400010)
        stream.sample(10, 0x400204, library.base + 0x10)
        self.save(stream)
        self.convert("--flamegraph", "svg")
        frames = [f for f in svg_frames(self.dir / "svg") if f.name == "[unknown]"]
        self.assertEqual([f.details.split("; ")[1] for f in frames], ["in app", "in libz.so"])

    def test_a_narrow_frame_shows_the_start_of_its_name(self):
        self.save(flat({"parse_the_input": 5, "短い名前です": 5, "rest": 90}))
        self.convert("--flamegraph", "svg")
        labels = {node.text for node in ElementTree.parse(self.dir / "svg").iter(f"{SVG}text")}
        self.assertLessEqual({"parse_…", "短い…", "rest"}, labels)

    def test_a_huge_graph_keeps_its_wide_frames_and_stays_small(self):
        stream, chance = flat({}), random.Random(1)
        app = sb.Binary("/example/big", ["_start", *(f"f{i}<{'&' * 40}>" for i in range(500))])
        stream.run(10, "big", app)
        addresses = [app[name] for name in app.names]
        for _ in range(10):
            for _ in range(1000):
                stream.sample(10, addresses[0], *chance.choices(addresses[2:], k=20))
            stream.sample(10, *addresses[:2], period=100 * MS)
            stream.round(sb.ZSTD)
        self.save(stream)
        self.convert("--flamegraph", "svg")
        self.assertLess((self.dir / "svg").stat().st_size, 2_700_000)
        self.assertIn("are left out", (self.dir / "svg").read_text())
        stacks = svg_stacks(self.dir / "svg")
        self.assertEqual(stacks["big", "_start", app.names[1]], 1000 * MS)
        self.assertEqual(sum(stacks.values()), 11000 * MS)


class OddNames(Reports):
    NAMES = {
        b"semi;colon": "semi;colon",
        b"new\nline\r": r"new\x0aline\x0d",
        b"</title><script>alert(1)</script>]]>&amp;": "</title><script>alert(1)</script>]]>&amp;",
        b"\"q' \\ %s%n (x)": "\"q' \\ %s%n (x)",
        b"\x1b[31m\x07\xc2\x9b": r"\x1b[31m\x07\xc2\x9b",
        b"bad\xff\xed\xa0\x80\xef\xbf\xbe": r"bad\xff\xed\xa0\x80\xef\xbf\xbe",
        "naïve→短".encode(): "naïve→短",
    }

    def setUp(self):
        super().setUp()
        odd = b'a;\n<&"\x1b[2J\xff'
        events = [(odd, sb.CPU_CLOCK)]
        self.save(
            flat(dict.fromkeys(self.NAMES, 1), odd, b"/example/" + odd, target=odd, events=events)
        )

    def test_no_control_byte_reaches_a_terminal(self):
        for flags in (
            ("-l", "--lines", "--by", "comm"),
            ("--dump",),
            ("--diff", "session.dat"),
            ("--comm", "x"),
            ("--json", "-l"),
            ("--folded", "-"),
        ):
            result = self.convert(*flags, text=False)
            self.assertNotRegex((result.stdout + result.stderr).decode(), "[\0-\t\v-\x1f\x7f-\x9f]")
        names = {row[3] for row in table(self.convert("-l", encoding="utf-8").stdout, "n +binary")}
        self.assertEqual(names, {*self.NAMES.values(), "_start", "main"})

    def test_json_keeps_all_that_is_unicode(self):
        expected = {name.decode(errors="backslashreplace") for name in self.NAMES}
        self.assertEqual(symbols(self.report("-l", encoding="utf-8")).keys(), expected)

    def test_folded_lines_keep_their_shape(self):
        expected = {name.replace(";", ":"): 1 for name in self.NAMES.values()}
        stacks = self.folded(encoding="utf-8")
        self.assertEqual((leaves(stacks), {len(stack) for stack in stacks}), (expected, {4}))

    def test_the_svg_is_well_formed_and_has_one_script(self):
        self.convert("--flamegraph", "svg", "--title", "<script>\x01")
        self.assertEqual(leaves(svg_stacks(self.dir / "svg")).keys(), set(self.NAMES.values()))
        self.assertEqual(len(ElementTree.parse(self.dir / "svg").findall(f".//{SVG}script")), 1)
        need_tool("xmllint")
        self.run_command("xmllint", "--noout", "--nonet", "svg")

    def test_pprof_has_only_utf_8(self):
        self.convert("--pprof", "pprof.gz")
        self.assertNotIn(b"bad\xff", gzip.decompress((self.dir / "pprof.gz").read_bytes()))
        self.assertEqual(sum(self.pprof_flat().values()), len(self.NAMES))


class Dump(Reports):
    def test_every_record_is_a_line_in_time_order(self):
        lines = self.text("--dump").splitlines()
        self.assertEqual(lines, sorted(lines, key=lambda line: float(line.split()[0])))
        kinds = collections.Counter(line.split()[1] for line in lines)
        self.assertEqual(
            kinds,
            {"SAMPLE": 18, "MMAP2": 5, "COMM": 3, "FORK": 2}
            | dict.fromkeys(("EXIT", "LOST", "THROTTLE", "JIT_MAP"), 1),
        )
        self.assertIn("5.190001000 LOST comm=tool pid=20 tid=20 cpu=0 event=cpu-clock lost=2", lines)
        self.assertEqual(
            lines[-2],
            "5.190004000 SAMPLE comm=tool pid=20 tid=20 cpu=2 event=page-faults period=1 "
            "ip=0x400304 tool_main+0x4 (/example/tool) stack=[0x400304 tool_main+0x4 "
            "(/example/tool); 0x400203 _start+0x3 (/example/tool)]",
        )

    def test_the_fields_of_other_records(self):
        stream = sb.Stream()
        stream.run(10, "app", sb.Binary("/app", ["_start"]))
        expected = ["offset=0x0 prot=r-x flags=0x2 build_id="]
        for kind, body, fields in (
            (8, stream.pack("IIQ", 10, 11, 255), "READ pid=10 tid=11 cpu=0 read=0xff\n"),
            (11, stream.pack("3Q", 16, 32, 1), "offset=0x10 length=0x20 flags=0x1\n"),
            (15, stream.pack("II", 7, 8), " in other_pid=7 other_tid=8\n"),
            (17, stream.pack("QIHH", 16, 9, 1, 0) + b"f\n\0", "type=1 flags=0 name=f\\x0a\n"),
            (19, stream.pack("Q", 3) + b"/jobs\0", "cgroup=0x3 path=/jobs\n"),
            (19, stream.pack("Q", 4) + b"unending", "cgroup=0x4 path=\n"),
        ):
            stream.sideband += stream.other(kind, body, 10)
            expected.append(fields)
        self.save(stream)
        dump = self.text("--dump", "--no-perf-data")
        for fields in expected:
            self.assertIn(fields, dump)

    def test_a_stream_id(self):
        stream = sb.Stream(fields=STREAM_ID)
        task = stream.pack("IIQ", 10, 10, stream.now)
        stream.sideband += stream.record(14, 0, task + stream.pack("QIIQ", 66, 0, 0, 100))
        body = stream.pack("QQ", 100, 16) + task + stream.pack("QIIQ", 77, 0, 0, MS)
        stream.samples += stream.record(9, 2, body)
        self.save(stream)
        dump = self.text("--dump")
        self.assertIn(" cpu=0 stream_id=66 in\n", dump)
        self.assertIn(" event=cpu-clock stream_id=77 period=1000000 ", dump)

    def test_a_branch_stack_in_either_byte_order(self):
        for order in ("little", "big"):
            stream = sb.Stream([("cycles", sb.CYCLES)], sb.BRANCHES, order)
            app = sb.Binary("/app", ["_start", "caller", "callee"])
            (entry,) = stream.kernel("entry")
            stream.run(10, "app", app)
            branches = [(app["caller"], app["callee"], True), (app["callee"], entry, False)]
            stream.sample(10, app["callee"], branches=branches)
            self.save(stream)
            self.assertIn(
                " branches=[0x400304 caller+0x4 (/app) => 0x400404 callee+0x4 (/app) mispredicted "
                "cycles=0; 0x400404 callee+0x4 (/app) => 0xffffffff81001004 entry+0x4 "
                "([kernel.kallsyms]) predicted cycles=0]\n",
                self.text("--dump"),
            )
            self.assertRegex(
                self.perf("script", "-F", "brstacksym").stdout, r"caller\S*/callee\S*/M/"
            )

    def test_a_branch_trace(self):
        stream = sb.Stream([("branches:u", sb.BRANCH_INSTRUCTIONS)], sb.ADDR, period=1)
        app = sb.Binary("/app", ["_start", "caller", "callee"])
        stream.run(10, "app", app)
        stream.sample(10, app["caller"], addr=app["callee"], period=1)
        self.save(stream)
        self.assertIn(
            "ip=0x400304 caller+0x4 (/app) => 0x400404 callee+0x4 (/app)\n", self.text("--dump")
        )
