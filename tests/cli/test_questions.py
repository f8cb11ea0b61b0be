"""Who calls it, when, and what changed: on streams with known contents, and against pprof."""

import collections
import os
import random
import re

import stream_builder as sb
from harness import Case, need_tool, parse_folded, symbols
from reporting import flat, svg_stacks, table
from stream_builder import MS

# The example's start by the wall clock.
START = "2001-09-09T01:46:40"


def tangle(seed=1):
    """Random stacks over a few functions, with recursion, some of them truncated."""
    chance, stream = random.Random(seed), sb.Stream(fields=sb.CALLCHAIN)
    names = ["alpha", "beta", "beta_two", "gamma", "delta"]
    app = sb.Binary("/example/app", ["_start", *names])
    stream.run(10, "app", app)
    for _ in range(300):
        stack = ["_start"] * (chance.random() < 0.9) + chance.choices(names, k=chance.randint(1, 6))
        stream.sample(10, *(app[name] for name in stack), period=chance.randint(1, 9) * MS)
    return stream


def periods(rows):
    return {row["name"]: row["period"] for row in rows}


class Questions(Case):
    def setUp(self):
        super().setUp()
        self.env["TZ"] = "UTC0"
        self.save(sb.example())

    def save(self, stream, name="session.dat"):
        (self.dir / name).write_bytes(bytes(stream if sb.END in stream.types else stream.end()))

    def event(self, *arguments, **options):
        return self.report(*arguments, **options)["events"][0]

    def folded(self, *arguments):
        return parse_folded(self.convert("--folded", "-", *arguments).stdout)

    def pprof(self, *arguments):
        options = ("-unit=ms", "-nodefraction=0", "-edgefraction=0", *arguments)
        return self.run_command("go", "tool", "pprof", *options, "pprof.gz").stdout


class Callers(Questions):
    def test_as_pprof_peeks(self):
        need_tool("go")
        self.save(tangle())
        self.convert("--pprof", "pprof.gz")
        for name in ("alpha", "beta", "_start"):
            peek = self.pprof(f"-peek=^{name}$").split("+-------------\n")[2]
            above, own, below = re.split(rf"(.*\| {name})\n", peek)
            theirs = [
                {n: int(ms) * MS for ms, n in re.findall(r"(\d+)ms +\S+% \| +(\S+)", part)}
                for part in (above, below)
            ]
            calls = self.event("--callers", name)["calls"]
            self.assertEqual([periods(calls["callers"]), periods(calls["callees"])], theirs)
            flat_ms, _, _, total_ms = own.replace("ms", "").split()[:4]
            self.assertEqual(
                (calls["period"], calls["total_period"]), (int(flat_ms) * MS, int(total_ms) * MS)
            )

    def test_the_text_and_the_totals_agree_with_the_json(self):
        self.save(tangle())
        event = self.event("-l", "--callers", "gam")
        calls, row = event["calls"], next(r for r in event["functions"] if r["name"] == "gamma")
        self.assertEqual({key: calls[key] for key in row}, row)
        text = self.convert("--callers", "gam").stdout
        for heading, rows in (
            ("called by", calls["callers"]),
            ("calls", [{**calls, "name": "(its own code)"}, *calls["callees"]]),
        ):
            self.assertEqual(
                [row[2:4] for row in table(text, heading + " +binary")],
                [[str(row["samples"]), row["name"]] for row in rows],
            )

    def test_any_unambiguous_part_names_a_function(self):
        self.save(tangle())
        for typed, name in {"beta": "beta", "two": "beta_two", " DELT ": "delta"}.items():
            self.assertEqual(self.event("--callers", typed)["calls"]["name"], name)
        self.assertRegex(
            self.convert("--callers", "bet", status=2).stderr, "'beta(_two)? in app', 'beta"
        )
        self.assertIn("did you mean gamma?", self.convert("--callers", "gammma", status=2).stderr)

    def test_a_name_in_two_binaries(self):
        self.assertIn("'_start in tool'", self.convert("--callers", "_start", status=2).stderr)
        calls = self.event("--callers", "_start in tool")["calls"]
        self.assertEqual(periods(calls["callees"]), {"tool_main": 40 * MS})

    def test_a_wrong_name_costs_no_file(self):
        self.convert("--annotate", "nothing", "--folded", "folded", status=2)
        self.assertEqual(sum(parse_folded((self.dir / "folded").read_text()).values()), 100 * MS)

    def test_without_stacks_a_note_says_so(self):
        stream, app = sb.Stream(), sb.Binary("/example/app", ["_start", "main"])
        stream.run(10, "app", app)
        stream.sample(10, app["main"])
        self.save(stream)
        self.assertIn("record with -g", self.convert("--callers", "main").stdout)

    def test_the_dump_has_no_room_for_it(self):
        self.assertIn("--callers", self.convert("--callers", "main", "--dump", status=2).stderr)


class Focus(Questions):
    def test_as_pprof_does(self):
        need_tool("go")
        self.save(tangle(2))
        self.convert("--pprof", "pprof.gz")
        for options in (
            ("--focus=beta",),
            ("--focus=^(beta|gamma)$", "--ignore=lph"),
            ("--ignore=truncated",),
        ):
            top = re.findall(r"^ *([1-9]\d*)ms .*% +(\S+)$", self.pprof("-top", *options), re.M)
            rows = self.event("-l", *options)["binaries"][0]["symbols"]
            self.assertEqual(periods(rows), {name: int(ms) * MS for ms, name in top})

    def test_every_output_gets_the_same_samples(self):
        everything = self.folded()
        wanted = {stack: weight for stack, weight in everything.items() if "walk" in stack}
        self.assertEqual(self.folded("--focus", "^walk$", "-o", "walk.data"), wanted)
        self.assertEqual(self.event("walk.data")["period"], sum(wanted.values()))
        self.assertEqual(self.convert("--focus", "walk", "--dump").stdout.count(" SAMPLE "), 6)
        self.assertEqual(self.folded("--ignore", "walk") + collections.Counter(wanted), everything)

    def test_a_name_that_comes_after_its_samples_through_a_pipe(self):
        stream = flat({"work": 2})
        stream.mapping(10, 0x7000000, 4096, bytes(24), "//anon", 2)
        stream.sample(10, 0x7000004, period=5 * MS)
        for _ in range(3):
            stream.round()
        line = b"7000000 40 late\n"
        words = stream.pack("8Q", stream.now, stream.now, 10, 10, 0, 0, 0, len(line))
        stream.sideband += stream.record(0x4B02, 8, words + line)
        piped = {"input": bytes(stream.end()), "text": False}
        self.assertEqual(symbols(self.report("-", "-l", "--focus", "late", **piped)), {"late": 1})

    def test_repeated_patterns_are_alternatives(self):
        names = symbols(self.report("-l", "--focus", "pack", "--focus", "flush"))
        self.assertEqual(names, {"pack": 1, "flush": 1})

    def test_bad_patterns(self):
        self.assertIn("not a regular expression", self.convert("--focus", "a(", status=2).stderr)
        self.assertIn("[0-9]", self.convert("--ignore", r"step\d", status=2).stderr)

    def test_an_item_that_matches_nothing_gets_a_note(self):
        for option, value, missing in (
            ("--event", "cpu-clock,ofcpu-time", "ofcpu-time"),
            ("--comm", "app, tol", "tol"),
            ("--pid", "10,30-40", "30-40"),
            ("--tid", "11,12", "12"),
            ("--cpu", "0,3", "3"),
            ("--focus", "nowhere", "nowhere"),
            ("--ignore", "nowhere", "nowhere"),
        ):
            notes = self.report(option, value)["notes"]
            self.assertIn(f"Nothing matches {option} {missing}.", notes)
        for sound in (("--comm", "app,tool", "--pid", "20"), ("--cpu", "0-7")):
            self.assertNotIn("Nothing matches", self.convert(*sound).stdout)

    def test_a_comm_with_a_comma_is_one_item(self):
        self.save(flat({"work": 1}, comm="a,b"))
        self.assertNotIn("Nothing matches", self.convert("--comm", "a,b").stdout)


class Order(Questions):
    def test_sort_by_total(self):
        rows = table(self.convert("--sort", "total", "--top", "0").stdout, "n +binary")
        self.assertEqual([row[1:4:2] for row in rows[:2]], [["58.00%", "_start"], ["58.00%", "main"]])
        functions = self.event("--sort", "total")["functions"]
        self.assertEqual([row["name"] for row in functions], [row[3] for row in rows])

    def test_invert(self):
        self.save(tangle())
        inverted = {stack[::-1]: weight for stack, weight in self.folded().items()}
        self.assertEqual(self.folded("--invert", "--flamegraph", "svg"), inverted)
        self.assertEqual(svg_stacks(self.dir / "svg"), inverted)


class Times(Questions):
    def samples(self, span, **options):
        return self.event("--time", span, **options)["samples"]

    def test_start_time(self):
        self.assertEqual(self.report(env={"TZ": "EST5"})["start_time"], START + ".000000Z")
        self.save(flat({"work": 1}, wall_time=0))
        self.assertIsNone(self.report()["start_time"])
        self.assertIn("when it started", self.convert("--time", "12:00,", status=1).stderr)

    def test_times_as_logs_write_them(self):
        for zone, form in (
            ("UTC0", "01:46:40.{}"),
            ("EST5", "20:46:40.{}"),
            ("EST5", "20:46:40,{}"),
            ("EST5", "01:46:40.{}Z"),
            ("EST5", "07:16:40.{}+05:30"),
            ("EST5", "2001-09-08 20:46:40,{}"),
            ("EST5", "2001-09-08 20:46:40.{} EST"),
            ("EST5", "2001-09-09 01:46:40.{} UTC"),
            ("EST5", START + ".{}Z"),
            ("EST5EDT,M4.1.0,M10.5.0", "2001/09/08 21:46:40.{}"),
            ("UTC0", "08/Sep/2001:18:46:40.{} -0700"),
            ("UTC0", "Sep  9 01:46:40.{}"),
        ):
            span = form.format("100") + "," + form.format("150")
            self.assertEqual(self.samples(span, env={"TZ": zone}), 7, span)
        self.assertEqual(self.samples("01:46,0.15"), 14)
        self.assertEqual(self.samples("01:40,01:41"), 0)

    def test_a_span_across_midnight(self):
        stream = flat({"early": 1}, wall_time=86399 * 10**9)
        stream.now += 2000 * MS
        stream.sample(10, 0x400304)
        self.save(stream)
        self.assertEqual(self.samples("23:59:58,00:00:02"), 2)
        self.assertEqual(self.samples("00:00,"), 1)

    def test_bad_times(self):
        for span in ("25:00,", "12:00 PST,", "12:00:00+1,", f"{START}Z,{START}Z", "12:00"):
            self.convert("--time", span, status=2)
        self.assertIn("does not end after", self.convert("--time", "2:00,1:50", status=1).stderr)

    def test_printed_times_can_be_pasted(self):
        started = re.search("Started at (.*)", self.convert().stdout)[1]
        self.assertEqual(self.samples(started + ","), 16)
        self.convert("-o", "copy.data")
        for path in ("session.dat", "copy.data"):
            lines = self.convert(path, "--dump", "--event", "cpu-clock").stdout.splitlines()
            times = [line.split()[0] for line in lines if " SAMPLE " in line]
            self.assertEqual(self.event(path, "--time", f"{times[2]},{times[9]}")["samples"], 7)
        self.assertEqual(self.samples("0.100000000,0.150000000"), 7)

    def test_by_time_reaches_the_end(self):
        stream = flat({"work": 3})
        stream.now = sb.START + 1995 * MS
        self.save(stream)
        rows = self.event("--by", "time")["by"]
        self.assertEqual([row["samples"] for row in rows], [3] + [0] * 39)
        self.assertEqual(rows[-1]["to_ns"], 2000 * MS)


class Waits(Questions):
    def setUp(self):
        super().setUp()
        stream = sb.Stream([("offcpu-time", (1, 10))], sb.CALLCHAIN)
        app = sb.Binary("/example/app", ["_start", "idle", "stall"])
        stream.run(10, "app", app)
        for _ in range(99):
            stream.sample(10, app["_start"], app["idle"], period=MS)
        stream.sample(10, app["stall"], period=33 * MS)
        self.save(stream)

    def test_truncation_is_weighed_by_time(self):
        self.assertIn("25.0% of the blocked time has a [truncated] stack", self.convert().stdout)

    def test_perfs_sums_are_no_single_waits(self):
        self.assertNotIn("longest_waits", self.event("-l"))


class Diff(Questions):
    def nested(self, under_sort, path="/example/app", scale=1):
        """Only the caller of `copy` differs."""
        stream = sb.Stream(fields=sb.CALLCHAIN)
        app = sb.Binary(path, ["_start", "sort", "load", "copy"])
        stream.run(10, "app", app)
        for i in range(100 * scale):
            caller = "sort" if i < under_sort * scale else "load"
            stream.sample(10, app["_start"], app[caller], app["copy"])
        return stream

    def diff(self, *arguments):
        return self.report("--diff", "base.dat", *arguments)["diff"]["events"][0]

    def test_a_function_that_grew_only_in_total(self):
        self.save(self.nested(5), "base.dat")
        self.save(self.nested(29))
        row = next(row for row in self.diff()["functions"] if row["name"] == "sort")
        keys = ("change", "base_total_period", "total_period", "total_noise")
        self.assertEqual([row[key] for key in keys], [0, 5 * MS, 29 * MS, False])
        rows = table(self.convert("--diff", "base.dat").stdout, "all that it calls")
        self.assertIn(["+24.0 ms", "5.00 ms", "5.0%", "29.0 ms", "29.0%", "sort"], rows[:2])

    def test_no_totals_unless_both_have_stacks(self):
        stream, app = sb.Stream(), sb.Binary("/example/app", ["_start", "copy"])
        stream.run(10, "app", app)
        stream.sample(10, app["copy"])
        self.save(stream, "base.dat")
        self.save(self.nested(5))
        self.assertEqual(["total_period" in row for row in self.diff()["functions"]], [False])

    def test_runs_of_different_lengths(self):
        self.save(self.nested(20, scale=3), "base.dat")
        self.save(self.nested(20))
        self.assertIn("add --normalize", self.convert("--diff", "base.dat").stdout)
        text = self.convert("--diff", "base.dat", "--normalize", "--flamegraph", "svg").stdout
        self.assertNotIn("add --normalize", text)
        self.assertEqual(svg_stacks(self.dir / "svg")["_start", "sort", "copy"], 2 * 20 * MS)
        diff = self.diff("--normalize")
        self.assertEqual((diff["base_samples"], diff["base_period"]), (300, 100 * MS))
        for row in diff["functions"]:
            self.assertEqual((row["change"], row["base_total_period"]), (0, row["total_period"]))
        self.assertIn("needs --diff", self.convert("--normalize", status=2).stderr)

    def test_a_renamed_program_and_library(self):
        for name, version in (("base.dat", 1), ("session.dat", 2)):
            stream = self.nested(5, f"/example/app-{version}")
            library = sb.Binary(f"/example/libz.so.{version}", ["init", "zip"], 0x7000000)
            other = sb.Binary(f"/example/lib{version}.so", ["setup", f"f{version}"], 0x8000000)
            for binary in (library, other):
                stream.mmap(10, binary)
                stream.sample(10, binary[binary.names[1]])
            self.save(stream, name)
        rows = self.diff()["binaries"]
        self.assertEqual(
            {os.path.basename(row["path"]): (row.get("base_path"), row["change"]) for row in rows},
            {
                "app-2": ("/example/app-1", 0),
                "libz.so.2": ("/example/libz.so.1", 0),
                "lib1.so": (None, -MS),
                "lib2.so": (None, MS),
            },
        )


class Keeping(Questions):
    def contents(self):
        return {path.name: path.read_bytes() for path in self.dir.iterdir()}

    def test_our_own_files_do_not_pile_up(self):
        for _ in range(4):
            self.assertEqual(self.convert().stderr, "")
        self.assertEqual(set(self.contents()), {"session.dat", "perf.data", "perf.data.old"})

    def test_no_output_loses_a_recording(self):
        for i, options in enumerate(((), ("-o", "perf.data"), ("--folded", "perf.data.old"))):
            precious = bytes(flat({"work": i + 1}).end())
            # Written in place, so that the mark of the last conversion is still on it.
            (self.dir / "perf.data").write_bytes(precious)
            (self.dir / "perf.data.old").unlink(missing_ok=True)
            for _ in range(3):
                self.convert(*options)
            self.assertIn(precious, self.contents().values(), options)

    def test_a_piped_run_gives_way_only_to_another(self):
        def pipe_in(count):
            self.convert("-", input=bytes(flat({"work": count}).end()), text=False)

        for count in (1, 2, 3):
            pipe_in(count)
        self.assertEqual(len(self.contents()), 3)
        before = set(self.contents().values())
        for _ in range(3):
            self.convert()
        self.assertLessEqual(before, set(self.contents().values()))

    def test_what_cannot_be_read_may_be_a_recording(self):
        for name in ("perf.data", "theirs.dat"):
            (self.dir / name).write_text("private")
            (self.dir / name).chmod(0o600)
        refusal = self.convert("--folded", "theirs.dat", user=65534, status=2).stderr
        self.assertIn("may be a recording", refusal)
        for _ in range(3):
            self.convert(user=65534)
        self.assertEqual(list(self.contents().values()).count(b"private"), 2)
