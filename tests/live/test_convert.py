"""Real recordings through kprof-convert, with perf and pprof as the judges."""

import json
import os
import pathlib
import re
import signal
import subprocess

import recorded
from harness import (
    NOBODY,
    TESTS,
    TIMEOUT,
    Case,
    binaries,
    counts_by_binary,
    need_perf_events,
    need_root,
    need_tool,
    program,
    symbols,
    wait_until,
    workload,
)
from on_timer import need_timer

PAGE_SIZE = os.sysconf("SC_PAGESIZE")
EVERY_OUTPUT = (
    "-l",
    "--lines",
    "--by",
    "tid",
    "--folded",
    "folded",
    "--flamegraph",
    "svg",
    "--pprof",
    "pprof",
)
DEEP_SCRIPT = (
    "f() { if (($1)); then f $(($1 - 1)); else for _ in {1..30000}; do :; done; fi; }; f 200"
)


def split():
    libraries = [
        workload("split.c", "-g", "-shared", "-fPIC", f"-DBURN=burn_{name}", name=f"lib{name}.so")
        for name in ("much", "little")
    ]
    return workload("split.c", "-g", *libraries)


class Counts(Case):
    def test_three_to_one_between_two_libraries(self):
        for user in (None, NOBODY):
            with self.subTest(user=user):
                self.record("-e", "cpu-clock", "-o", f"{user}.dat", "--", split(), user=user)
                rows = binaries(self.report(f"{user}.dat", "--no-perf-data", user=user))
                much, little = rows["libmuch.so"]["period"], rows["liblittle.so"]["period"]
                self.assertAlmostEqual(much / (much + little), 0.75, delta=0.05)

    def test_samples_and_periods_are_perfs_for_each_event_and_binary(self):
        script = f"{split()}; ls -lR {TESTS} | sort"
        for flags in ([], ["-g"], ["--call-graph", "fp"], ["--off-cpu"]):
            with self.subTest(flags):
                self.record("-e", "cpu-clock,page-faults", *flags, "--", "sh", "-c", script)
                ours = counts_by_binary(self.report())
                self.assertGreater(len(ours), 5)
                self.assertEqual(ours, self.perf_counts())

    def test_each_page_fault_is_counted_and_dumped_with_its_address(self):
        first = int(self.record("-e", "page-faults", "-c", "1", "-d", "--", split()).stdout, 16)
        self.assertEqual(symbols(self.report("-l"))["touch_pages"], 500)
        dump = self.convert("--dump").stdout
        addresses = re.findall(r" period=1 ip=\S+ touch_pages\+.* addr=(\S+)", dump)
        self.assertEqual(addresses, [hex(first + page * PAGE_SIZE) for page in range(500)])
        self.assertRegex(dump, r"\n\S+ EXIT comm=split ")


# The ring holds the whole run, so perf has no loss to warn of.
ROOMY_STACKS = ("--call-graph", "dwarf,2048", "-m", "2M")


class Perf(Case):
    def quiet_perf(self, *arguments, **options):
        result = self.perf(*arguments, **options)
        self.assertEqual(result.stderr, "", arguments)
        return result.stdout

    def test_every_command_takes_the_file_without_a_warning(self):
        for flags in ([], ROOMY_STACKS):
            self.record("-e", "cpu-clock:u", *flags, "--", split())
            rows = binaries(self.report())
            report = self.quiet_perf("report", "--stdio", "--no-children", "-g", "none")
            self.assertRegex(report, r"% +split +libmuch.so +\[\.\] burn_much")
            self.assertIn("burn_little+0x", self.quiet_perf("script"))
            listed = self.quiet_perf("buildid-list")
            self.assertIn("{build_id} {path}".format(**rows["libmuch.so"]), listed)
            header = self.quiet_perf("report", "--header-only")
            for fact in (
                f"hostname : {os.uname().nodename}",
                f"os release : {os.uname().release}",
                f"arch : {os.uname().machine}",
                f"nrcpus online : {os.sysconf('SC_NPROCESSORS_ONLN')}",
                f" -- {split()}",
                "name = cpu-clock:u",
                "total memory : ",
                "time of last sample : ",
            ):
                self.assertIn(fact, header)
            need_tool("objdump")
            listing = self.quiet_perf("annotate", "--stdio", "burn_much")
            self.assertAlmostEqual(
                sum(map(float, re.findall(r"^ +(\d+\.\d+) +:", listing, re.M))), 100, delta=1
            )

    def test_the_pipe_form_has_what_the_file_has(self):
        self.record(*ROOMY_STACKS, "-e", "cpu-clock:u,page-faults:u", "--", split())
        self.convert()
        with open(self.dir / "piped", "wb") as file:
            self.assertIn("libmuch.so", self.convert("-o", "-", stdout=file).stderr)
        with open(self.dir / "piped", "rb") as file:
            self.assertEqual(
                self.quiet_perf("script", "-i", "-", stdin=file), self.quiet_perf("script")
            )

    def test_function_shares_are_those_of_perf_report(self):
        self.record("-e", "page-faults:u", "-F", "5000", "--", split())
        event = self.report("-l")["events"][0]
        ours = {
            (s["name"], s["period"])
            for b in event["binaries"]
            for s in b["symbols"]
            if "/split" in b["path"]
        }
        theirs = self.quiet_perf("report", "--stdio", "-F", "period,symbol", "-d", "split")
        self.assertEqual(
            {(name, int(n)) for n, name in re.findall(r"(\d+) +\[\.\] (\S+)", theirs)}, ours
        )
        self.assertIn("touch_pages", dict(ours))


class Lines(Case):
    def setUp(self):
        super().setUp()
        self.record("-g", "-e", "cpu-clock:u", "--", workload("inlined.c", "-g"))
        source = (TESTS / "workloads" / "inlined.c").read_text().splitlines()
        self.line = source.index("\tSPIN(60);") + 1

    def test_the_hottest_line_has_its_innermost_function(self):
        row = self.report("--lines")["events"][0]["lines"][0]
        place = (os.path.basename(row["file"]), row["line"], row["function"])
        self.assertEqual(place, ("inlined.c", self.line, "innermost"))
        self.assertRegex(self.convert("--lines").stdout, rf"inlined\.c:{self.line} +innermost\n")

    def test_the_graph_tells_inlined_frames_apart(self):
        self.convert("--flamegraph", "svg")
        titles = re.findall(r"<title>(\w+) \(.*; inlined\)", (self.dir / "svg").read_text())
        self.assertEqual(titles[:2], ["wrapper", "innermost"])
        self.convert("--flamegraph", "svg", "--no-inline")
        self.assertNotIn("innermost", (self.dir / "svg").read_text())

    def test_pprof_has_lines_and_inlined_frames(self):
        need_tool("go")
        self.convert("--pprof", "pprof")
        top = self.run_command("go", "tool", "pprof", "-top", "-lines", "pprof").stdout
        self.assertRegex(top, rf"cum%\n.* innermost \S*inlined\.c:{self.line} \(inline\)")
        self.convert("--pprof", "pprof", "--no-inline")
        self.assertRegex(
            self.run_command("go", "tool", "pprof", "-top", "pprof").stdout, r"cum%\n.* host\n"
        )


class Notes(Case):
    def test_a_larger_stack_copy_is_advised_only_if_there_is_one(self):
        need_timer()
        for flags, advice in (
            (("-e", "cpu-clock:u", "--call-graph", "dwarf,1024"), "raise it with"),
            (("-e", "cpu-clock:u", "--call-graph", "dwarf,65528"), "there is no larger"),
            (("-e", "cpu-clock:u", "--off-cpu"), "there is no larger"),
            (("--sampler", "timer", "-F", "1000", "-g"), "there is no larger"),
        ):
            self.record(*flags, "--", "bash", "-c", DEEP_SCRIPT)
            self.assertIn(f"the stack copy was too small; {advice}", self.convert().stdout)

    def test_privilege_is_not_advised_to_those_who_have_it(self):
        need_root()
        target = self.start(workload("waits.c", "-O0"), "forever")
        wait_until(lambda: recorded.state_of(target.pid) == "S", "it blocks")
        self.record("--off-cpu", "--duration", "50ms", "-p", target.pid)
        self.assertNotIn("for waits, record with CAP_PERFMON", self.convert().stdout)


class Signals(Case):
    def test_a_signal_to_the_whole_group_still_gives_a_complete_report(self):
        need_perf_events()
        os.mkfifo(self.dir / "fifo")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            with self.subTest(number):
                command = (
                    "--convert",
                    "--convert-args",
                    "--json --folded fifo",
                    "--",
                    "sh",
                    "-c",
                    "ulimit -c 0; echo; exec sleep 99",
                )
                recorder = self.start(
                    program("kprof-record"),
                    "-q",
                    *command,
                    stdout=subprocess.PIPE,
                    start_new_session=True,
                )
                # The converter is ready once it opens its outputs, and the command once it prints.
                self.addCleanup(os.close, os.open(self.dir / "fifo", os.O_RDONLY))
                recorder.stdout.readline()
                os.killpg(recorder.pid, number)
                report = json.loads(recorder.communicate(timeout=TIMEOUT)[0])
                self.assertEqual((report["complete"], recorder.returncode), (True, 128 + number))


class Valgrind(Case):
    def test_no_output_holds_an_uninitialised_byte(self):
        need_tool("valgrind")
        if b"san_" in pathlib.Path(program("kprof-convert")).read_bytes():
            self.skipTest("valgrind cannot run a sanitized program")
        valgrind = ("valgrind", "-q", "--error-exitcode=99", program("kprof-convert"))
        # These are valgrind's own failures, as it loads a program.
        probe = self.run_command(*valgrind, "--version", status=None)
        if "Valgrind: I can't recover" in probe.stderr:
            self.skipTest("this valgrind cannot read this compiler's debug information")
        if "Fatal error at startup" in probe.stderr:
            self.skipTest("valgrind needs the C library's debug symbols")
        self.record("--off-cpu", "-F", "199", "--", "sh", "-c", f"{split()}; :")
        for flags in (
            (*EVERY_OUTPUT, "--json"),
            ("-o", "-", "--dump"),
            ("--diff", "session.dat", "--by", "time"),
        ):
            result = self.run_command(*valgrind, *flags, status=None)
            self.assertEqual(result.returncode, 0, result.stderr[-4000:])
