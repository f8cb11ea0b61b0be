"""What perf record writes on this machine converts to what perf itself reads from it."""

import signal

import foreign_case
import harness

CLOCK = ("-e", "cpu-clock", "-F", "2000")
CALLERS = {("main", "left"), ("main", "right")}


class PerfRecord(foreign_case.Case):
    def setUp(self):
        super().setUp()
        harness.need_perf_events()
        harness.need_tool("perf")
        self.program = harness.workload("two_callers.c")

    def perf_record(self, *options, output="in.data", **run_options):
        command = ("record", "-N", "--no-bpf-event", "-o", output, *options, "--", self.program)
        return self.perf(*command, **run_options)

    def check_like_perf(self):
        report, expected = self.report("-l", "in.data"), self.perf_counts("in.data")
        self.assertGreater(harness.symbols(report, self.program)["leaf"], 20)
        self.assertEqual(harness.counts_by_binary(report), expected)
        self.assertEqual(self.perf_counts(), expected)
        event = report["events"][0]["name"] + ":"
        lines = self.perf_lines("event,ip,sym,dso", "-G", path="in.data")
        names = [line[2] for line in lines if (line[0], line[-1]) == (event, f"({self.program})")]
        self.assertEqual(harness.symbols(report, self.program)["leaf"], names.count("leaf"))
        return report

    def test_flat(self):
        self.perf_record(*CLOCK)
        self.check_like_perf()

    def test_frame_pointers(self):
        self.program = harness.workload("two_callers.c", "-O0", "-fno-omit-frame-pointer")
        self.perf_record(*CLOCK, "-g")
        self.check_like_perf()
        self.assertEqual(self.perf_lines("ip,sym"), self.perf_lines("ip,sym", path="in.data"))
        stacks = [stack for stack in self.folded("in.data") if stack[-1] == "leaf"]
        self.assertLessEqual(CALLERS, {stack[-3:-1] for stack in stacks})
        # In a prologue, the kernel's walk by frame pointers skips the caller.
        for stack in (stack for stack in stacks if stack[-3:-1] not in CALLERS):
            self.assertEqual((stack[1], stack[-2]), ("[truncated]", "main"))

    def check_callers(self, path, **options):
        stacks = [stack for stack in self.folded(path, **options) if stack[-1] == "leaf"]
        self.assertEqual({stack[-3:-1] for stack in stacks}, CALLERS)
        self.assertEqual({stack[1] for stack in stacks}, {"_start"})

    def test_dwarf_is_unwound_and_shrinks(self):
        for option in ("dwarf", "dwarf,65528"):
            self.perf_record("-e", "cpu-clock", "-F", "1000", "--call-graph", option)
            self.check_like_perf()
            self.check_callers("in.data")
            self.assertLess(len(self.output()) * 15, (self.dir / "in.data").stat().st_size)
            self.assertIn("left", [line[1] for line in self.perf_lines("ip,sym")])

    def test_compressed(self):
        if "zstd: [ on" not in self.perf("version", "--build-options").stdout:
            self.skipTest("perf is built without zstd")
        self.perf_record(*CLOCK, "-z", "--call-graph", "dwarf")
        self.check_like_perf()
        self.check_callers("in.data")

    def test_pipe(self):
        data = self.perf_record(*CLOCK, output="-", text=False).stdout
        self.save(data)
        report = self.check_like_perf()
        self.assertEqual(self.read_in_pieces(data, 1, 999), report)

    def test_group(self):
        self.perf_record("-e", "{cpu-clock,page-faults}", "-F", "2000")
        self.check_like_perf()
        self.assertRegex(self.perf("evlist", "-g").stdout, r"\{cpu-clock\S*,page-faults\S*\}")

    def test_group_with_read_values(self):
        self.perf_record("-e", "{cpu-clock,task-clock,page-faults}:S", "-F", "2000")
        self.check_like_perf()

    def test_tracepoint(self):
        harness.need_root()
        harness.need_tool("unshare")
        # perf mounts tracefs by itself.
        private = ("unshare", "-m", "perf")
        event = "syscalls:sys_enter_getppid"
        if event not in self.run_command(*private, "list", event, status=None).stdout:
            self.skipTest("system call tracepoints cannot be used here")
        for output in ("in.data", "-"):
            command = ("record", "-N", "-e", event, "-o", output, "--", self.program)
            piped = self.run_command(*private, *command, text=False).stdout
            report = self.read(piped or (self.dir / "in.data").read_bytes())
            self.assertEqual([(e["name"], e["samples"]) for e in report["events"]], [(event, 25)])
            lines = self.run_command(*private, "script", "-F", "event").stdout.split()
            self.assertEqual(lines, [f"{event}:"] * 25)

    def test_threads_directory(self):
        self.perf_record(*CLOCK, "--threads")
        report = self.report("in.data")
        self.assertEqual(self.report("in.data/data")["events"], report["events"])
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts("in.data"))

    def test_killed_recorder(self):
        options = ("-N", "--no-bpf-event", *CLOCK, "-m", "64", "--call-graph", "dwarf")
        # The shell kills its parent, perf, which has had to empty its small ring many times.
        script = f"{self.program}; {self.program}; kill -KILL $PPID"
        self.perf("record", *options, "-o", "in.data", "sh", "-c", script, status=-signal.SIGKILL)
        report = self.report("-l", "in.data", status=3)
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts())
        self.check_callers("in.data", status=3)
