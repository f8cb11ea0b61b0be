"""Which function ran, where names or code are shared: namesakes, aliases, folded and dropped code."""

import gzip
import os

from harness import TESTS, binaries, need_feature, workload
from naming import ENOUGH, NO_CACHE, NamesCase, named

FOLDING_LINKERS = ("gold", "lld", "mold")


def line_of(source, mark):
    lines = (TESTS / "workloads" / source).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {mark} */" in text)


class Functions(NamesCase):
    def run_program(self, program):
        self.sample(NO_CACHE, "-g", "--", program)

    def rows(self, binary, name):
        """Samples by qualifier."""
        rows = binaries(self.report("-l"))[binary]["symbols"]
        return {row["qualifier"]: row["samples"] for row in rows if row["name"] == name}

    def lines(self, binary):
        """The well sampled ones, as (function, file, line)."""
        rows = self.report("-l", "--lines")["events"][0]["lines"]
        return {(row["function"], os.path.basename(row["file"] or ""), row["line"])
                for row in rows if row["binary"].endswith(binary) and row["samples"] >= ENOUGH}

    def frames(self):
        return {frame for stack in self.folded() for frame in stack}

    def twins(self, cc, *flags):
        source = TESTS / "workloads/twins.c"
        for name, define in (("first", "-DFIRST"), ("second", "-DSECOND")):
            (self.dir / f"{name}.c").write_text(source.read_text())
            self.tool(cc, "-O2", *flags, define, f"-I{source.parent}", "-c", f"{name}.c")
        self.tool(cc, *flags, "first.o", "second.o", "-o", "twins")
        self.run_program("./twins")

    def test_static_functions_of_one_name_stay_apart(self):
        for build in (("gcc", "-g"), ("gcc",), ("clang", "-g", "-gsplit-dwarf")):
            with self.subTest(build):
                self.twins(*build)
                rows = self.rows("twins", "step")
                self.assertEqual(set(rows), {"first.c", "second.c"})
                self.assertGreater(rows["first.c"], 2 * rows["second.c"])

    def test_only_namesakes_are_qualified_in_each_output(self):
        self.twins("clang", "-g", "-gsplit-dwarf")
        functions = self.report("-l")["events"][0]["functions"]
        self.assertEqual([row["qualifier"] for row in functions if row["name"] == "main"], [None])
        summary = self.summary("-l", "--pprof", "out.pb.gz")
        pprof = gzip.decompress((self.dir / "out.pb.gz").read_bytes())
        for title in ("step (first.c)", "step (second.c)"):
            self.assertIn(title, summary)
            self.assertIn(title.encode(), pprof)

    def test_namesakes_with_no_file_go_by_address(self):
        self.twins("gcc")
        self.tool("strip", "--strip-debug", "twins")
        self.run_program("./twins")
        listed = (line.split() for line in self.tool("nm", "twins").splitlines())
        self.assertEqual(set(self.rows("twins", "step")),
                         {hex(int(words[0], 16)) for words in listed if words[-1] == "step"})

    def test_a_cold_part_joins_no_two_functions(self):
        need_feature("HAVE_LIBIBERTY")
        source = TESTS / "workloads/cold_twins.cc"
        for flags, twins in ((), 1), ((), 2), (("-flto",), 2):
            with self.subTest(flags=flags, twins=twins):
                for n in range(twins):
                    self.tool("g++", "-O2", *flags, f"-DTWIN={n}", "-c", source, "-o", f"{n}.o")
                self.tool("g++", "-O2", *flags, *(f"{n}.o" for n in range(twins)), "-o", "twins")
                parts = [line for line in self.tool("nm", "twins").splitlines() if "step" in line]
                self.assertEqual(len(parts), 2 * twins, parts)
                self.sample(NO_CACHE, "--", "./twins")
                expected = {hex(int(line.split()[0], 16)) for line in parts}
                self.assertEqual(set(self.rows("twins", "step")), expected if twins > 1 else {None})

    def test_overloads_and_the_scopes_of_inlined_functions(self):
        need_feature("HAVE_LIBIBERTY")
        for cc, *flags in (("g++",), ("g++", "-flto", "-gdwarf-4"), ("clang++",)):
            with self.subTest(cc=cc, flags=flags):
                self.run_program(workload("scopes.cc", "-g", *flags, cc=cc))
                rows = self.rows("scopes", "area")
                self.assertEqual(set(rows), {"(int)", "(double)"})
                self.assertGreater(rows["(int)"], 2 * rows["(double)"])
                self.assertIn("area(double)", self.summary("-l"))
                frames = self.frames()
                self.assertIn("(anonymous namespace)::Grid::sweep", frames)
                self.assertEqual([name for name in frames if "both_ways" in name],
                                 ["(anonymous namespace)::both_ways<long>"])
                lambdas = {name for name in frames if name.endswith("operator()")}
                self.assertEqual([name.split("::")[0] for name in lambdas], ["solve()"] * 2)

    def test_a_rust_function_has_one_name(self):
        need_feature("HAVE_LIBIBERTY")
        levels = ["2"]
        if "line-tables-only" in self.rustc("-C", "help"):
            levels.append("line-tables-only")
        for level in levels:
            with self.subTest(level):
                self.rustc("-O", f"-Cdebuginfo={level}", TESTS / "workloads/both_ways.rs")
                self.run_program("./both_ways")
                names = [name for name in self.frames() if "sweep" in name]
                self.assertEqual(len(names), 1, names)
                self.assertRegex(names[0], "both_ways::Grid<.*::sweep")

    def test_a_long_name_is_demangled(self):
        need_feature("HAVE_LIBIBERTY")
        scopes = [f"scope{number:03}" for number in range(200)]
        mangled = "_ZN" + "".join(f"8{scope}" for scope in scopes) + "Ev"
        self.sample(NO_CACHE, "--", named(mangled), "spin")
        self.assert_hot(self.names("named"), "::".join(scopes))

    def test_dropped_code_gives_no_lines(self):
        builds = [("gcc", linker, "-gdwarf-5") for linker in ("bfd", *FOLDING_LINKERS)]
        for cc, linker, version in (*builds, ("clang", "lld", "-gdwarf-4")):
            with self.subTest(cc=cc, linker=linker):
                self.run_program(workload("dropped.c", version, "-fPIE", "-pie", "-ffunction-sections",
                                          f"-fuse-ld={linker}", "-Wl,--gc-sections", cc=cc))
                self.assertEqual(self.lines("dropped"),
                                 {("hot", "dropped.c", line_of("dropped.c", "hot"))})
                self.assertEqual([name for name in self.frames() if "dropped_" in name], [])

    def fold(self, linker, *flags, cc="gcc"):
        self.run_program(workload("folded.c", "-ffunction-sections", f"-fuse-ld={linker}",
                                  "-Wl,--icf=all", *flags, cc=cc))

    def test_folded_code_goes_by_its_call_or_shows_all_its_names(self):
        builds = [("gcc", linker) for linker in FOLDING_LINKERS]
        for cc, linker, *flags in (*builds, ("gcc", "gold", "-DLINKAGE=static", "-gdwarf-4"),
                                   ("clang", "lld"), ("g++", "lld", "-xc++", "-DNO_ALIASES")):
            with self.subTest(cc=cc, linker=linker, flags=flags):
                if cc == "g++":
                    need_feature("HAVE_LIBIBERTY")
                self.fold(linker, "-g", *flags, cc=cc)
                counts = self.names("folded")
                self.assert_hot(counts, "runs", "idle | runs", "real_work")
                self.assertNotIn("idle", counts)
                self.assertEqual({row for row in self.lines("folded") if "runs" in row[0]},
                                 {("runs", "folded.c", line_of("folded.c", "runs")),
                                  ("idle | runs", "", None)})

    def test_folded_instances_of_a_template_keep_its_lines(self):
        need_feature("HAVE_LIBIBERTY")
        flags = ("-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
        self.sample(NO_CACHE, "--", workload("scopes.cc", *flags, cc="g++"))
        self.assertIn(("generic<int> | generic<long>", "scopes.cc", line_of("scopes.cc", "generic")),
                      self.lines("scopes"))

    def test_folded_code_without_dwarf_shows_all_its_names(self):
        self.fold("lld", "-DNO_ALIASES")
        self.assert_hot(self.names("folded"), "idle | runs", "real_work")

    def test_a_function_beats_its_aliases(self):
        for linker in ("bfd", *FOLDING_LINKERS):
            with self.subTest(linker):
                self.run_program(workload("folded.c", "-g", f"-fuse-ld={linker}"))
                self.assert_hot(self.names("folded"), "runs", "real_work")
