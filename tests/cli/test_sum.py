"""Several inputs summed, and pprof profiles as inputs."""

import collections
import gzip
import json
import random
import resource

import pprof_file
from harness import Case, binaries, need_tool, symbols
from stream_builder import CALLCHAIN, CYCLES, MS, Binary, Stream, example

APP = Binary("/example/app", ["_start", "main", "parse", "walk"])
CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def host(seed, kernel_names=("read", "write")):
    """Its JIT puts other code at the same address as the others', and so may its kernel."""
    rng, stream = random.Random(seed), Stream(fields=CALLCHAIN)
    kernel = stream.kernel(*kernel_names)
    stream.run(10, "app", APP)
    leaves = [APP["parse"], APP["walk"], stream.jit(10, f"script{seed % 2}"), *kernel]
    for _ in range(40):
        stream.now += MS
        stream.sample(10, APP["_start"], APP["main"], rng.choice(leaves))
    return stream.end()


class Inputs(Case):
    def save(self, name, data):
        (self.dir / name).write_bytes(bytes(data))
        return name

    def by_period(self, *arguments):
        return self.folded("--weight", "period", *arguments)


class Sum(Inputs):
    def hosts(self):
        orders = (("read", "write"), ("write", "read"), ("poll", "read"))
        return [self.save(f"host{i}.dat", host(i, names)) for i, names in enumerate(orders)]

    def test_the_sum_is_that_of_the_parts(self):
        paths = [*self.hosts(), self.save("example.dat", example())]
        for flags in ((), ("--focus", "script1|read"), ("--time", "5ms,20ms"), ("--comm", "app")):
            parts = sum((self.folded(*flags, path) for path in paths), collections.Counter())
            self.assertTrue(parts)
            self.assertEqual(self.folded(*flags, *paths), parts, flags)

    def test_a_function_has_one_row(self):
        report = self.report("-l", *self.hosts())
        names = [row["name"] for row in report["events"][0]["functions"]]
        self.assertCountEqual(names, set(names))
        self.assertEqual(set(binaries(report)), {"app", "[anon]", "[kernel.kallsyms]"})
        self.assertEqual(report["events"][0]["samples"], 120)

    def test_two_builds_at_one_path_keep_their_own_names(self):
        other, stream = Binary(APP.path, ["_start", "main", "lex", "emit"]), Stream()
        stream.run(10, "app", other)
        stream.sample(10, other["lex"])
        one = symbols(self.report("-l", self.save("one", host(0))))
        both = symbols(self.report("-l", "one", self.save("other", stream.end())))
        self.assertEqual(both, one + collections.Counter(["lex"]))

    def test_inputs_lie_end_to_end(self):
        paths = self.hosts()
        report = self.report("--by", "time", *paths)
        self.assertEqual(report["wall_ns"], sum(self.report(path)["wall_ns"] for path in paths))
        slots = [row["samples"] for row in report["events"][0]["by"]]
        self.assertEqual((sum(slots), max(slots)), (120, 5))

    def test_the_timeline_has_every_sample(self):
        self.convert("--firefox", "out.json", "--html", "out.html", *self.hosts())
        (thread,) = json.loads((self.dir / "out.json").read_text())["threads"]
        self.assertEqual(thread["samples"]["length"], 120)

    def test_events_of_different_units_stay_apart(self):
        stream = Stream((("cpu-clock", CYCLES),))
        stream.run(10, "app", APP)
        stream.sample(10, APP["walk"], period=7)
        events = self.report(self.save("a", host(0)), self.save("b", stream.end()))["events"]
        units = [(event["unit"], event["period"]) for event in events]
        self.assertEqual(units, [("nanoseconds", 40 * MS), ("count", 7)])

    def test_losses_and_damage_are_told(self):
        whole, cut = self.save("whole", example()), self.save("cut", bytes(example())[:-20])
        result = self.convert(whole, cut, status=3)
        self.assertIn("cut: ", result.stderr)
        report = self.report(whole, cut, status=3)
        self.assertEqual((report["complete"], report["events"][0]["lost"]), (False, 4))

    def test_perf_data_is_left_out_or_refused(self):
        paths = self.hosts()
        self.assertIn("no perf.data", self.convert(*paths).stderr)
        self.assertFalse((self.dir / "perf.data").exists())
        for flags in (("-o", "out"), ("--dump",), ("--every", "1s"), ("--live",)):
            self.assertIn("several inputs", self.convert(*flags, *paths, status=2).stderr)
        self.assertIn("missing", self.convert(*paths, "missing", status=1).stderr)
        self.convert("--folded", paths[1], *paths, status=2)
        self.convert("-", "-", status=2)

    def test_any_mix_of_formats(self):
        path = self.save("host.dat", host(0))
        self.convert(path, "-o", "host.data", "--pprof", "host.pb.gz")
        counts = symbols(self.report("-l", path), "app")
        for paths in ((path, "host.data", "host.pb.gz"), ("host.pb.gz", "host.data", path)):
            report = self.report("-l", *paths)
            rows = binaries(report)["app"]["symbols"]
            self.assertEqual(len(report["events"]), 1)
            self.assertCountEqual(
                [(row["name"], row["samples"]) for row in rows],
                [(name, 3 * count) for name, count in counts.items()],
            )

    def test_more_inputs_than_descriptors(self):
        paths = [self.save(f"host{i}", host(0)) for i in range(60)]
        report = self.report(
            *paths, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        )
        self.assertEqual(report["events"][0]["samples"], 60 * 40)


class Pprof(Inputs):
    def test_our_own_reads_back(self):
        self.convert(self.save("in", example()), "--pprof", "out")
        for flags in ((), ("--event", "page-faults"), ("--tid", "11"), ("--focus", "copy_page")):
            self.assertEqual(self.by_period(*flags, "out"), self.by_period(*flags, "in"), flags)
        before, after = (self.report("-l", path) for path in ("in", "out"))
        for key in ("wall_ns", "start_time"):
            self.assertEqual(after[key], before[key])
        ids = [{row["path"]: row["build_id"] for row in binaries(r).values()} for r in (before, after)]
        self.assertEqual(*ids)
        self.assertIn("are estimated", "".join(after["notes"]))

    def test_a_fixed_period_gives_exact_counts(self):
        self.save("in", host(0))
        for weight in ("period", "samples"):
            self.convert("in", "--pprof", "out", "--weight", weight)
            self.assertEqual(self.folded("out"), self.folded("in"))
            self.assertEqual(self.by_period("out"), self.by_period("in"))
            self.assertNotIn("estimated", self.convert("out").stdout)

    def test_it_can_be_compared(self):
        self.convert(self.save("old", host(0)), "--pprof", "old.pb.gz")
        self.save("new", host(2))
        changes = [
            {row["name"]: row["change"] for row in diff["events"][0]["functions"]}
            for diff in (self.report("--diff", base, "new")["diff"] for base in ("old", "old.pb.gz"))
        ]
        self.assertTrue(any(changes[0].values()))
        self.assertEqual(*changes)

    def test_another_writer_s_plain_or_zipped_or_piped(self):
        data = pprof_file.build(CPU, {("main", "a"): (3, 30 * MS), ("main",): (1, 10 * MS)})
        expected = {("pprof", "main", "a"): 3, ("pprof", "main"): 1}
        self.assertEqual(self.folded(self.save("plain", data)), expected)
        self.assertEqual(self.folded(self.save("zipped", gzip.compress(data))), expected)
        with open(self.dir / "zipped") as source:
            pipe = self.start("cat", stdin=source, stdout=-1).stdout
        self.assertEqual(self.folded("-", stdin=pipe), expected)

    def test_units(self):
        types = (("objects", "count"), ("space", "bytes"), ("delay", "microseconds"))
        report = self.report(self.save("in", pprof_file.build(types, {("f",): (2, 64, 5)})))
        events = [(event["name"], event["unit"], event["period"]) for event in report["events"]]
        expected = [("objects", "count", 2), ("space/bytes", "count", 64)]
        self.assertEqual(events, [*expected, ("delay", "nanoseconds", 5000)])
        self.assertEqual(report["cpu_ns"], 0)

    def test_what_go_merges_is_what_we_sum(self):
        need_tool("go")
        for seed in (0, 1):
            self.convert(self.save("in", host(seed)), "--pprof", f"{seed}.pb.gz")
        self.run_command("go", "tool", "pprof", "-proto", "-output", "merged", "0.pb.gz", "1.pb.gz")
        self.assertEqual(self.folded("merged"), self.folded("0.pb.gz", "1.pb.gz"))

    def test_bad_profiles_are_refused(self):
        good = pprof_file.build(CPU, {(f"f{n}",): (1, n) for n in range(999)})
        stray = (2, pprof_file.message((1, 99), (2, 1), (2, 1)))
        for words, data in {
            "negative values": pprof_file.build(CPU, {("f",): (-1, -5)}),
            "too few values": pprof_file.build(CPU, {("f",): (1,)}),
            "a location is missing": pprof_file.build(CPU, {("f",): (1, 1)}, stray),
            "cut short or malformed": good[:-3],
            "is cut short": gzip.compress(good)[:-300],
            "goes on after": gzip.compress(good) * 2,
            "zcat": gzip.compress(bytes(example())),
        }.items():
            self.assertIn(words, self.convert(self.save("in", data), status=1).stderr)

    def test_only_pprof_replaces_a_profile(self):
        for _ in range(2):
            self.convert(self.save("in", host(0)), "--pprof", "out", "--no-perf-data")
        self.assertEqual(sorted(path.name for path in self.dir.iterdir()), ["in", "out"])
        self.convert("--folded", "out", "in", status=2)
        for flags in (("-o", "x"), ("--dump",), ("--every", "1s")):
            self.assertIn("pprof profile", self.convert(*flags, "out", status=2).stderr)
