"""From an address to a name: linkers, symbol tables, stubs, demangling and the vdso."""

import itertools
import platform
import re

import recorded
from harness import TESTS, need_feature, program, workload
from naming import NO_CACHE, SHARED, UNKNOWN, NamesCase, named

LINKERS = ("bfd", "gold", "lld", "mold")
KINDS = {"pie": ("-fPIE", "-pie"), "fixed": ("-fno-PIE", "-no-pie"),
         "static": ("-static", "-DSTATIC"), "shared": SHARED}
FAR = ('-DPLACE=__attribute__((section(".far")))', "-Wl,--section-start=.far=0x900000")


class Linkers(NamesCase):
    def check(self, *flags):
        """The names are right from the binary, and then from its debug file alone."""
        self.install(named("hot_one", *flags))
        command = (named("hot_loader"), "dl=./app") if "-shared" in flags else ("./app", "spin")
        self.sample(NO_CACHE, "--", *command)
        self.assert_hot(self.names("app"), "hot_one")

        build_id = recorded.build_id(self.dir / "app")
        debug = self.dir / f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        debug.parent.mkdir(parents=True, exist_ok=True)
        self.tool("objcopy", "--only-keep-debug", "app", debug)
        (self.dir / "app").unlink()
        return self.names("app", "--symfs", "root")

    def check_linker(self, linker):
        for kind, flags in KINDS.items():
            with self.subTest(kind):
                self.assert_hot(self.check(f"-fuse-ld={linker}", *flags), "hot_one")

    def test_bfd(self):
        self.check_linker("bfd")

    def test_gold(self):
        self.check_linker("gold")

    def test_lld(self):
        self.check_linker("lld")

    def test_mold(self):
        self.check_linker("mold")

    def test_32_bit(self):
        self.assert_hot(self.check("-m32"), "hot_one")

    def test_several_code_segments(self):
        # gold would pad one segment instead.
        for linker in ("bfd", "lld", "mold"):
            with self.subTest(linker):
                flags = (f"-fuse-ld={linker}", "-no-pie", *FAR)
                headers = self.tool("readelf", "-lW", named("hot_one", *flags))
                self.assertGreater(len(re.findall(r"LOAD.* R E ", headers)), 1)
                self.assert_hot(self.check(*flags), "hot_one")


class Symbols(NamesCase):
    def test_a_stripped_static_function_beside_an_export(self):
        self.install(named("hot_static", "-DLINKAGE=static", *SHARED))
        self.tool("strip", "app")
        self.sample("--", named("hot_loader"), "dl=./app")
        self.assert_hot(self.names("app"), UNKNOWN)
        self.assertRegex(self.summary("-l"), r"No names for \d+\.\d% .*/app: it is stripped")

    def test_a_stripped_library_keeps_its_exports(self):
        self.install(named("hot_export", *SHARED))
        self.tool("strip", "app")
        self.sample("--", named("hot_loader"), "dl=./app")
        self.assert_hot(self.names("app"), "hot_export")

    def run_assembly(self, function, *strip):
        if platform.machine() != "x86_64":
            self.skipTest("the workload is x86-64 assembly")
        self.install(workload("named_assembly.c", "-rdynamic"))
        if strip:
            self.tool("strip", *strip, "app")
        self.sample(NO_CACHE, "--", "./app", function)
        return self.names("app")

    def test_a_sizeless_symbol_names_its_own_code(self):
        self.assert_hot(self.run_assembly("sizeless"), "sizeless")

    def test_a_sizeless_symbol_does_not_swallow_what_follows(self):
        for strip, name in (((), "follower"), (("-x",), UNKNOWN), (("-s",), UNKNOWN)):
            with self.subTest(strip):
                counts = self.run_assembly("follower", *strip)
                self.assert_hot(counts, name)
                self.assertNotIn("sizeless", counts)

    def test_a_label_inside_a_function_is_no_function(self):
        counts = self.run_assembly("labelled")
        self.assert_hot(counts, "labelled")
        self.assertNotIn("inner_label", counts)

    def test_code_after_the_end_of_a_function_has_no_name(self):
        counts = self.run_assembly("nameless")
        self.assert_hot(counts, UNKNOWN)
        self.assertFalse({"labelled", "inner_label"} & set(counts))

    def test_aliases_give_the_name_that_people_know(self):
        for strip in ((), ("-s",)):
            counts = self.run_assembly("aliased", *strip)
            self.assert_hot(counts, "known")
            self.assertFalse({"__libc_known", "__GI_known", "known64", "a"} & set(counts))

    def test_a_name_that_is_kept_for_old_programs_gives_way(self):
        (self.dir / "versions").write_text("OLD { global: old; }; NEW { global: *; } OLD;")
        (self.dir / "old.h").write_text('__asm__(".symver hot_current,old@OLD");')
        flags = (f"-include{self.dir}/old.h", f"-Wl,--version-script={self.dir}/versions")
        self.install(named("hot_current", *SHARED, *flags))
        self.sample(NO_CACHE, "--", named("hot_loader"), "dl=./app")
        self.assert_hot(self.names("app"), "hot_current")
        self.tool("strip", "app")
        self.assertIn(" old@OLD", self.tool("nm", "-D", "app"))
        self.assert_hot(self.names("app"), "hot_current")

    def test_cxx(self):
        need_feature("HAVE_LIBIBERTY")
        self.sample("--", workload("named_cxx.cc", cc="g++"))
        self.assert_hot(self.names("named_cxx"), "shapes::Grid<int>::fill")

    def check_rust(self, flags, prefix, name):
        need_feature("HAVE_LIBIBERTY")
        source = TESTS / "workloads/named_rust.rs"
        self.rustc("-O", *flags, source, "-o", "app")
        self.assertRegex(self.tool("nm", "app"), rf" {prefix}\w*4Grid4fill")
        self.sample("--", "./app")
        self.assert_hot(self.names("app"), name)

    def test_rust_legacy(self):
        flags = ("-Zunstable-options", "-Csymbol-mangling-version=legacy")
        self.check_rust(flags, "_ZN", "named_rust::shapes::Grid::fill")

    def test_rust_v0(self):
        self.check_rust(("-Csymbol-mangling-version=v0",), "_R", "<named_rust::shapes::Grid>::fill")

    def test_the_vdso(self):
        for flags in ((), ("-m32",)):
            with self.subTest(flags):
                self.sample(NO_CACHE, "--", named("hot_one", *flags), "clock")
                counts = self.names("[vdso]", NO_CACHE)
                self.assertRegex(counts.most_common(1)[0][0], "^__(vdso|kernel)_clock_gettime")
                self.assertFalse([name for name in counts if "getcpu" in name or "getres" in name])

    def test_a_plain_summary_opens_no_binary(self):
        self.sample(NO_CACHE, "--", self.install(named("hot_one")), "spin")
        trace = ("strace", "-f", "-e", "trace=%file", "-o", "/dev/stdout", program("kprof-convert"))
        quiet = {"env": {"ASAN_OPTIONS": "detect_leaks=0"}}
        self.assertIn(f'"{self.dir}/app"', self.tool(*trace, "-l", **quiet))
        self.assertNotRegex(self.tool(*trace, **quiet), r'/app"|kallsyms"|/usr/lib/debug')


class Stubs(NamesCase):
    def check(self, *flags, called=("abs@plt", "strlen@plt", "chosen@plt")):
        app = workload("named_stubs.c", "-fno-builtin", "-fno-toplevel-reorder", *flags)
        self.record("-e", "page-faults:u", "-c", "1", NO_CACHE, "--", app)
        counts = self.names("named_stubs")
        stubs = {name for name in counts if counts[name] >= 20 and "plt" in name}
        self.assertEqual(stubs, set(called), counts)

    def check_each(self, *choices):
        for linker, flags in itertools.product(LINKERS, choices):
            with self.subTest(linker=linker, flags=flags):
                self.check(f"-fuse-ld={linker}", *flags)

    def test_each_linker(self):
        self.check_each((), ("-fno-PIE", "-no-pie", "-Wl,-z,now"))

    def test_each_linker_for_32_bits(self):
        self.check_each(("-m32",), ("-m32", "-fno-PIE", "-no-pie"))

    def test_stubs_with_landing_pads(self):
        if platform.machine() != "x86_64":
            self.skipTest("the option is x86's")
        self.check("-fcf-protection", "-Wl,-z,ibtplt")

    def test_a_static_program_calls_indirect_functions_through_stubs(self):
        self.check("-static", called=("strlen@plt", "chosen@plt"))
