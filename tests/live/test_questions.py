"""From a real recording to the caller, the line, the stall, the command line and the regression."""

import os
import re
import shutil
import subprocess

from harness import NOBODY, TESTS, Case, built_with, need_feature, need_tool, symbols, workload
from on_timer import need_timer
from reporting import svg_frames, table

SOURCE = TESTS / "workloads" / "asked.c"


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(i + 1 for i, line in enumerate(lines) if line.endswith(f"/* {mark} */"))


def by(key, rows, value="samples"):
    return {row[key]: row[value] for row in rows if row[value]}


class Questions(Case):
    def event(self, *arguments, **options):
        return self.report("--no-perf-data", *arguments, **options)["events"][0]

    def build_here(self):
        """With a source file that a test may change."""
        need_tool("gcc")
        for name in ("asked.c", "spin.h"):
            shutil.copy(SOURCE.with_name(name), self.dir)
        self.run_command("gcc", "-O2", "-g", "asked.c", "-o", "asked")


class Code(Questions):
    def setUp(self):
        super().setUp()
        self.program = workload("asked.c", "-g")
        self.record("-g", "-F", "4000", "--", self.program, 12)

    def test_inlined_callers_and_focus_agree_with_pprof(self):
        need_tool("go")
        self.convert("--pprof", "pprof.gz", "--weight", "samples")
        pprof = ("go", "tool", "pprof", "-nodefraction=0", "-edgefraction=0")
        for name, callers in (("shared", {"first", "second"}), ("folded_in", {"shared"})):
            peek = self.run_command(*pprof, f"-peek=^{name}$", "pprof.gz").stdout
            edges = {n: int(count) for count, n in re.findall(r"(\d+) +\S+% \|   (\S+)", peek)}
            calls = self.event("--callers", name)["calls"]
            self.assertEqual(by("name", calls["callers"] + calls["callees"]), edges)
            self.assertEqual(by("name", calls["callers"]).keys(), callers)
            self.assertEqual(self.event("--focus", f"^{name}$")["samples"], calls["total_samples"])
            top = self.run_command(*pprof, "-top", f"-focus=^{name}$", "pprof.gz").stdout
            self.assertIn(f"accounting for {calls['total_samples']},", top)
        self.assertEqual([row["inlined"] for row in calls["callers"]], [True])
        self.assertEqual(self.event("--focus", "folded_in", "--no-inline")["samples"], 0)

    def test_lines_and_instructions_add_up_to_the_function(self):
        report = self.report("-l", "--lines", "--annotate", "shared")
        event = report["events"][0]
        annotation = event["annotation"]
        for rows in (annotation["lines"], annotation["instructions"]):
            self.assertEqual(sum(row["samples"] for row in rows), symbols(report)["shared"])
        lines = by("line", annotation["lines"])
        self.assertEqual(sorted(lines, key=lines.get)[-2:], [line_of("warm"), line_of("hot")])
        source = SOURCE.read_text().splitlines()
        whole = [row["text"] for row in annotation["lines"]]
        self.assertEqual((whole[0], whole[-1]), ("static KEEP void shared(int ms)", "}"))
        for row in annotation["lines"]:
            self.assertEqual(row["text"], source[row["line"] - 1])
        inlined = self.event("--annotate", "folded_in")["annotation"]["lines"]
        ranked = [row for row in event["lines"] if row["function"] == "folded_in"]
        self.assertLessEqual(by("line", ranked).keys(), by("line", inlined).keys())
        self.assertIn(line_of("inlined"), by("line", inlined))
        shown = table(self.convert("--annotate", "shared").stdout, "asked.c")
        hot = [row[2:4] for row in shown if row[-1].endswith("/* hot */")]
        self.assertEqual(hot, [[str(lines[line_of("hot")]), str(line_of("hot"))]])

    def test_a_call_has_its_callees_samples(self):
        annotation = self.event("--annotate", "first")["annotation"]
        total = annotation["total_samples"]
        self.assertEqual(
            by("line", annotation["lines"], "total_samples")[line_of("call")],
            total - annotation["samples"],
        )
        if built_with("HAVE_CAPSTONE"):
            call = max(annotation["instructions"], key=lambda row: row["total_samples"])
            self.assertRegex(call["text"], r"^(call|bl).* <shared>$")

    def test_instructions_are_where_objdump_has_them(self):
        need_feature("HAVE_CAPSTONE")
        need_tool("objdump")
        listed = self.run_command("objdump", "-w", "--disassemble=shared", self.program).stdout
        rows = self.event("--annotate", "shared")["annotation"]["instructions"]
        self.assertEqual(
            [f"{row['address']:x}" for row in rows], re.findall(r"^ +(\w+):\t", listed, re.M)
        )
        loaded = self.convert("-l", env={"LD_DEBUG": "files"}).stderr
        self.assertNotIn("capstone", loaded)

    def test_a_diff_has_inlined_functions_and_lines(self):
        self.record("-g", "-F", "4000", "-o", "base.dat", "--", self.program, 3)
        options = ("--diff", "base.dat", "--lines")
        diff, event = self.report(*options)["diff"]["events"][0], self.event("--lines")
        for key in ("functions", "lines"):
            self.assertEqual(sum(row["change"] for row in diff[key]), diff["change"])
        self.assertEqual((diff["lines"][0]["line"], diff["lines"][0]["noise"]), (line_of("hot"), False))
        own = sum(row["period"] for row in event["lines"] if row["function"] == "folded_in")
        self.assertEqual(by("name", diff["inlined"], "period")["folded_in"], own)
        self.assertGreaterEqual(by("name", diff["functions"], "total_period")["folded_in"], own)
        self.assertRegex(self.convert(*options).stdout, rf"asked.c:{line_of('hot')} in shared\n")


class Files(Questions):
    def test_a_source_file_that_is_newer_or_missing(self):
        self.build_here()
        self.record("--", "./asked", 10)

        def said():
            return "".join(n for n in self.report("--annotate", "shared")["notes"] if "source" in n)

        self.assertEqual(said(), "")
        built = (self.dir / "asked").stat().st_mtime
        os.utime(self.dir / "asked.c", (built + 1, built + 1))
        self.assertIn("asked.c is newer than asked", said())
        (self.dir / "asked.c").unlink()
        self.assertIn("asked.c is missing", said())
        lines = self.event("--annotate", "shared")["annotation"]["lines"]
        self.assertIn((line_of("hot"), None), [(row["line"], row["text"]) for row in lines])

    def strip(self, program):
        """Makes `bare` of it, and returns what each function is then called."""
        need_tool("nm", "strip")
        self.run_command("strip", program, "-o", "bare")
        listed = map(str.split, self.run_command("nm", program).stdout.splitlines())
        return {row[2]: f"bare+0x{int(row[0], 16):x}" for row in listed if len(row) == 3}

    def test_stripped_neighbours_stay_apart_without_stacks(self):
        name = self.strip(workload("neighbours.c"))
        self.record("-F", "4000", "--no-buildid-cache", "--", "./bare")

        def unnamed(*flags):
            rows = self.event("-l", *flags)["binaries"]
            return by("name", next(r for r in rows if r["path"].endswith("/bare"))["unnamed"])

        # For lines, each address is named by itself.
        self.assertEqual(unnamed(), unnamed("--lines"))
        self.assertLessEqual({name["first"], name["second"]}, unnamed().keys())

    def test_stripped_code_is_shown_by_function(self):
        for flags in ((), ("-static",), ("-m32",)):
            name = self.strip(workload("asked.c", *flags))
            self.record("-g", "-F", "4000", "--no-buildid-cache", "--", "./bare", 6)
            event = self.event("-l", "--callers", name["shared"], "--flamegraph", "svg")
            bare = next(row for row in event["binaries"] if row["path"].endswith("/bare"))
            self.assertEqual(bare["unnamed"][0]["name"], name["shared"])
            self.assertEqual(
                sum(row["samples"] for row in bare["unnamed"]),
                by("name", bare["symbols"])["[unknown]"],
            )
            callers = by("name", event["calls"]["callers"])
            self.assertEqual(callers.keys(), {name["first"], name["second"]})
            self.assertIn(name["first"], [frame.name for frame in svg_frames(self.dir / "svg")])
            self.assertGreaterEqual(
                self.event("--focus", name["first"])["samples"], callers[name["first"]]
            )
            text = self.convert("-l").stdout
            hottest = table(text, "n +binary")[0]
            self.assertEqual(hottest[2:4], [str(bare["unnamed"][0]["samples"]), name["shared"]])
            self.assertIn("debug package", text)
            self.assertNotIn("bare+", "".join(sum(self.folded(), ())))

    def test_a_recording_of_perfs_outlasts_any_number_of_conversions(self):
        self.record("--", "true")
        self.perf("record", "-q", "-N", "-e", "cpu-clock", "-o", "perf.data", "true")
        theirs = (self.dir / "perf.data").read_bytes()
        said = [self.convert().stderr for _ in range(4)]
        self.assertEqual([("perf.data.old.1" in text) for text in said], [False, True, False, False])
        self.assertEqual((self.dir / "perf.data.old.1").read_bytes(), theirs)


class Stall(Questions):
    def test_the_longest_wait_has_its_time_thread_and_stack(self):
        self.record("-g", "--off-cpu", "--", workload("asked.c", "-g"), 3)
        options = ("-l", "--event", "offcpu-time")
        waits = self.event(*options)["longest_waits"]
        lengths = [wait["to_ns"] - wait["from_ns"] for wait in waits]
        self.assertEqual(lengths, sorted(lengths, reverse=True))
        stall = next(wait for wait in waits if "stall" in wait["stack"])
        length = stall["to_ns"] - stall["from_ns"]
        self.assertEqual(stall["stack"][stall["stack"].index("stall") - 1], "main")
        self.assertEqual((stall["comm"], length >= 149_000_000), ("asked", True))
        self.assertEqual(self.event(*options, "--focus", "^stall$")["period"], length)

        rows = table(self.convert(*options).stdout, "and called by")
        self.assertLessEqual(sum("doze" in row[-1] for row in rows), 6)
        _, span, tid, _, _ = next(row for row in rows if "stall < main" in row[-1])
        self.assertEqual(int(tid), stall["tid"])
        self.assertIn(stall, self.event(*options, "--time", span)["longest_waits"])
        again = self.event(*options, "perf.data")["longest_waits"]
        self.assertIn(length, [wait["to_ns"] - wait["from_ns"] for wait in again])


class Families(Questions):
    def cmdlines(self, *arguments, **options):
        rows = self.event("-l", "--by", "cmdline", *arguments, **options)["by"]
        return {row["cmdline"]: symbols({"events": [row]}) for row in rows}

    def start_family(self, **options):
        family = self.start(workload("family.c"), "." * 30, stdout=subprocess.PIPE, **options)
        self.assertEqual(family.stdout.readline(), b"ready\n")
        return family.pid

    def test_each_command_of_a_script(self):
        need_timer()
        program = workload("asked.c")
        script = f"{program} one 15 & {program} 'two words' 30; wait"
        for sampler in ("perf", "timer"):
            self.record("--sampler", sampler, "--cmdlines", "--", "sh", "-c", script)
            found = self.cmdlines()
            working = {cmdline for cmdline in found if found[cmdline]["shared"]}
            self.assertEqual(working, {f"{program} two words 30", f"{program} one 15"}, sampler)

    def test_none_is_recorded_unless_asked_for(self):
        self.record("--", workload("asked.c"), 3)
        report = self.report("--by", "cmdline")
        self.assertEqual({row["cmdline"] for row in report["events"][0]["by"]}, {None})
        self.assertIn("record with --cmdlines", "".join(report["notes"]))

    def test_the_workers_that_already_run(self):
        need_timer()
        user = NOBODY if os.geteuid() == 0 else None
        options = ("-p", self.start_family(user=user), "--duration", "400ms", "--cmdlines")
        for more in ((), ("--sampler", "timer"), ("--keep-last", "100ms")):
            self.record(*options, "--tree", *more, user=user)
            report = self.report("--no-perf-data")
            self.assertTrue(report["target"].endswith(" and 2 descendants"))
            found = self.cmdlines()
            for title, own, other in (
                ("family: child", "child_work", "grandchild_work"),
                ("family: grandchild", "grandchild_work", "child_work"),
            ):
                self.assertEqual((found[title][own] > 0, found[title][other]), (True, 0), more)

    def test_without_tree_the_notes_name_it(self):
        said = self.record("-p", self.start_family(), "--duration", "100ms").stderr
        self.assertIn("--tree", said)
        notes = "".join(self.report()["notes"])
        self.assertIn("1 child process was already running", notes)
        self.assertNotIn("--off-cpu", notes)
        self.assertIn("--tree needs -p", self.record("--tree", "--", "true", status=125).stderr)
