"""Exact frame lists, from the thread's entry to the leaf, without frame pointers."""

import collections
import itertools
import pathlib
import platform
import re
import shutil
import unittest

from harness import NOBODY, TESTS, Case, need_kernel_names, need_perf_events, need_tool
from harness import parse_folded, workload

COMPILERS = ("gcc", "clang")
# The C library's inner names are there only with its debug file.
LIBC = r"(?:[\w.]+|\[unknown\])"
MAIN = rf"_start;__libc_start_main\w*;{LIBC};main"
THREAD = rf"{LIBC};{LIBC};thread_main"
CASES = {
    "plain": f"{MAIN};plain;middle;leaf",
    "deep": f"{MAIN};deep;(?:recurse;){{1000}}leaf",
    "realigned": f"{MAIN};realigned;aligned;leaf",
    "in_signal": f"{MAIN};in_signal;interrupted;{LIBC};handler;leaf",
    "never_returns": f"{MAIN};never_returns;last_stop;leaf",
    "in_thread": f"{THREAD};middle;leaf",
    "in_child": f"{MAIN};in_child;middle;leaf",
}


def need_x86_64():
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("needs x86-64")


class StackCase(Case):
    def stacks(self, *command, mode=("-g",), convert=("--no-inline",), **options):
        """Samples by stack, without the comm."""
        self.record(*mode, "-e", "cpu-clock:u", "-F", "2000", "--", *command, **options)
        stacks = collections.Counter()
        for stack, count in self.folded(*convert, **options).items():
            stacks[";".join(stack[1:])] += count
        return stacks

    def assert_stacks(self, stacks, pattern, leaf="leaf"):
        """Every sample in `leaf` has a stack that matches, and there are plenty."""
        found = {stack: n for stack, n in stacks.items() if stack.split(";")[-1] == leaf}
        self.assertGreater(sum(found.values()), 10, stacks)
        for stack, count in found.items():
            if not re.fullmatch(pattern, stack):
                notes = self.report()["notes"]
                self.fail(f"{count} of {sum(found.values())} are {stack}, not {pattern}: {notes}")

    def note(self):
        return next(note for note in self.report()["notes"] if "[truncated]" in note)


class Complete(StackCase):
    def check(self, names, *flags, cc="gcc", **options):
        need_perf_events(options.get("user"))
        program = workload("stacks.c", *flags, cc=cc)
        for name in names:
            with self.subTest(case=name, cc=cc, flags=flags):
                self.assert_stacks(self.stacks(program, name, **options), CASES[name])

    def test_gcc(self):
        self.check(CASES)

    def test_clang(self):
        self.check(CASES, cc="clang")

    def test_unprivileged(self):
        self.check(["plain", "deep", "in_thread"], user=NOBODY)

    def test_static(self):
        for cc in COMPILERS:
            self.check(["plain", "in_signal", "in_thread"], "-static", cc=cc)

    def test_without_eh_frame_header(self):
        self.check(["plain"], "-Wl,--no-eh-frame-hdr")

    def test_debug_frame(self):
        for cc in COMPILERS:
            self.check(["plain", "realigned"], "-g", "-fno-asynchronous-unwind-tables", cc=cc)

    def test_debug_frame_in_a_separate_file(self):
        need_tool("objcopy")
        built = workload("stacks.c", "-g", "-fno-asynchronous-unwind-tables")
        self.run_command("objcopy", "--only-keep-debug", built, "split.debug")
        self.run_command("objcopy", "-S", "--add-gnu-debuglink=split.debug", built, "split")
        self.assert_stacks(self.stacks("./split", "plain"), CASES["plain"])

    def test_32_bit(self):
        need_x86_64()
        for cc in COMPILERS:
            self.check(CASES, "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu", cc=cc)

    def test_musl(self):
        need_x86_64()
        for flags in [("-static",), ()]:
            program = workload("stacks.c", *flags, cc="musl-gcc")
            for name in ("plain", "in_signal", "in_thread"):
                pattern = CASES[name].replace(MAIN, f"_start;{LIBC};main")
                self.assert_stacks(self.stacks(program, name), pattern)

    def test_first_and_last_instructions(self):
        for cc in COMPILERS:
            stacks = self.stacks(workload("stacks.c", cc=cc), "edges")
            self.assert_stacks(stacks, f"{MAIN};edges;brief", leaf="brief")

    def test_each_instruction_of_a_function(self):
        for cc in COMPILERS:
            self.check_each_instruction(cc, "aligned", "realigned", f"{MAIN};realigned;aligned")
            self.check_each_instruction(cc, "middle", "plain", f"{MAIN};plain;middle")

    def test_each_instruction_of_a_plt_stub(self):
        self.check_each_instruction("gcc", "fork@plt", "in_child", f"{MAIN};in_child;fork@plt")

    def check_each_instruction(self, cc, function, case, pattern):
        """Breakpoints take samples just where a timer seldom would."""
        need_x86_64()
        need_tool("objdump")
        flags = ("-no-pie", "-Wl,-z,lazy", "-fcf-protection=none", "-DMILLISECONDS=1")
        program = workload("stacks.c", *flags, cc=cc)
        listing = self.run_command("objdump", "-d", "--no-show-raw-insn", program).stdout
        body = re.search(rf"<{function}>:\n((?:.+\n)+)", listing)[1]
        addresses = re.findall(r"^\s*([0-9a-f]+):\s+(?!.*nop|xchg|int3)\w", body, re.M)
        self.assertGreaterEqual(len(addresses), 3)
        while batch := addresses[:4]:
            addresses = addresses[4:]
            events = ",".join(f"mem:0x{address}:x" for address in batch)
            self.record("-g", "-e", events, "--", program, case)
            for address in batch:
                (stack,) = self.folded("--no-inline", "--event", f"mem:0x{address}:x")
                self.assertRegex(";".join(stack[1:]), f"^{pattern}$")

    def test_vdso(self):
        if "[vdso]" not in pathlib.Path("/proc/self/maps").read_text():
            self.skipTest("this kernel has no vdso")
        self.stacks(workload("stacks.c"), "in_vdso")
        lines = self.convert("--no-perf-data", "--dump").stdout.splitlines()
        in_vdso = [line for line in lines if re.search(r" ip=\S+ \S+ \(\[vdso\]\)", line)]
        self.assertGreater(len(in_vdso), 10)
        for line in in_vdso:
            self.assertRegex(line, r" in_vdso\+.* main\+.* _start\+\S+ \(\S+\)\]$")

    def test_assembly_without_unwind_information(self):
        need_x86_64()
        program = workload("stacks.c")
        stacks = self.stacks(program, "through_assembly")
        self.assert_stacks(stacks, f"{MAIN};through_assembly;framed_assembly;middle;leaf")
        stacks = self.stacks(program, "in_assembly")
        self.assert_stacks(stacks, f"{MAIN};in_assembly;bare_assembly", leaf="bare_assembly")

    def test_a_context_starts_a_stack(self):
        need_x86_64()
        self.assert_stacks(self.stacks(workload("stacks.c"), "in_context"), f"{LIBC};middle;leaf")

    def test_inlined_functions(self):
        for cc, flags in itertools.product(COMPILERS, [("-g",), ("-gdwarf-4", "-gz")]):
            stacks = self.stacks(workload("inlined.c", *flags, cc=cc), convert=())
            self.assert_stacks(stacks, f"{MAIN};host;wrapper;innermost", leaf="innermost")
            for stack in self.folded("--no-inline"):
                self.assertNotIn("wrapper", stack)

    def test_kernel_frames_follow_user_frames(self):
        need_kernel_names()
        self.record("-g", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
        hottest = self.folded("--no-inline").most_common(1)[0][0]
        self.assertNotIn("[truncated]", hottest)
        self.assertRegex(";".join(hottest), r"^dd;.*__libc_start_main.*;read;.*vfs_read;")


class Truncated(StackCase):
    def assert_truncated(self, stacks, frames, cause):
        self.assert_stacks(stacks, rf"\[truncated\];{frames}")
        self.assertIn(cause, self.note())
        counted = self.report()["stacks"]
        marked = sum(n for stack, n in stacks.items() if stack.startswith("[truncated]"))
        self.assertEqual(counted, {"complete": sum(stacks.values()) - marked, "truncated": marked})

    def test_frame_larger_than_the_stack_copy(self):
        stacks = self.stacks(workload("stacks.c"), "huge_frame")
        self.assert_truncated(stacks, "huge_frame;leaf", "copy was too small")

    def test_small_stack_copy(self):
        stacks = self.stacks(workload("stacks.c"), "deep", mode=("--call-graph", "dwarf,1024"))
        self.assert_truncated(stacks, "(?:recurse;){20,64}leaf", "copy was too small")

    def test_page_not_resident(self):
        stacks = self.stacks(workload("stacks.c", "-fno-stack-clash-protection"), "untouched_frame")
        self.assert_truncated(stacks, "untouched;leaf", "not resident")

    def test_signal_stack(self):
        stacks = self.stacks(workload("stacks.c"), "on_signal_stack")
        self.assert_truncated(stacks, f"interrupted;{LIBC};handler;leaf", "another stack")

    def test_no_unwind_information_names_the_binary(self):
        need_x86_64()
        program = workload("stacks.c")
        stacks = self.stacks(program, "through_opaque")
        self.assert_truncated(stacks, "opaque_assembly;middle;leaf", f"frame pointer in {program}")

    def test_code_just_behind_the_entry_is_no_entry(self):
        need_x86_64()
        program = workload("behind_entry.S", "-nostdlib", "-static")
        self.assert_stacks(self.stacks(program), r"\[truncated\];neighbour", leaf="neighbour")

    def test_missing_binary(self):
        shutil.copy(workload("stacks.c"), self.dir / "gone")
        self.record("-g", "-e", "cpu-clock:u", "--no-buildid-cache", "--", "./gone", "plain")
        (self.dir / "gone").unlink()
        self.assertEqual(self.folded().most_common(1)[0][0], ("gone", "[truncated]", "[unknown]"))
        self.assertIn(f"is missing: {self.dir / 'gone'}", self.note())

    def frame_pointer_stacks(self, case):
        program = workload("stacks.c", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
        return self.stacks(program, case, mode=("--call-graph", "fp"))

    def test_frame_pointer_chains(self):
        stacks = self.frame_pointer_stacks("plain")
        outer = rf"(?:\[truncated\];(?:{LIBC};main|{MAIN})|{MAIN}(?=;plain;middle));plain"
        self.assertRegex(stacks.most_common(1)[0][0], f"^{outer};middle;leaf$")
        # A sample in the prologue of leaf() has no middle().
        self.assert_stacks(stacks, f"{outer};(?:middle;)?leaf")

    def test_the_kernels_depth_limit(self):
        need_perf_events()
        limit = int(pathlib.Path("/proc/sys/kernel/perf_event_max_stack").read_text())
        if limit > 1000:
            self.skipTest("the kernel's depth limit is above the workload's depth")
        stacks = self.frame_pointer_stacks("deep")
        self.assert_truncated(stacks, f"(?:recurse;){{{limit - 1}}}leaf", "depth limit")


class RedZone(StackCase):
    def stacks_in(self, leaf):
        need_x86_64()
        assembly = str(TESTS / "workloads" / "red_zone.S")
        return self.stacks(workload("red_zone.c", assembly, f"-DLEAF={leaf}"))

    def test_the_prologue_stored_a_copy(self):
        pattern = f"{MAIN};far_caller;near_caller;sliding"
        self.assert_stacks(self.stacks_in("sliding"), pattern, leaf="sliding")

    def test_what_is_only_there_is_lost_and_said_to_be(self):
        for leaf, kept in (("only_below", ""), ("hides_frame_pointer", "near_caller;")):
            # In its first and last instructions, all is still at hand.
            pattern = rf"(?:\[truncated\];{kept}|{MAIN};far_caller;near_caller;){leaf}"
            self.assert_stacks(self.stacks_in(leaf), pattern, leaf=leaf)
            self.assertIn("below the stack pointer", self.note())

    def test_openssl(self):
        need_x86_64()
        need_tool("openssl")
        with open(self.dir / "zeros", "wb") as zeros:
            zeros.truncate(64 << 20)
        self.stacks("openssl", "sha512", "zeros")
        lines = self.convert("--no-perf-data", "--dump").stdout.splitlines()
        hashing = [line for line in lines if re.search(r" ip=\S+ \S+ \(\S*libcrypto", line)]
        self.assertGreater(len(hashing), 10)
        self.assertEqual([line for line in hashing if "truncated]" in line], [])


class ConvertedAgain(StackCase):
    def test_perf_data_gives_the_same_stacks(self):
        for case in ("plain", "huge_frame", "on_signal_stack"):
            self.stacks(workload("stacks.c"), case)
            counted = self.report()["stacks"]
            self.assertEqual(self.folded("perf.data"), self.folded())
            self.assertEqual(self.report("perf.data")["stacks"], counted)


class AgainstPerf(StackCase):
    def chains(self, path, fields):
        """Each sample's frames as perf prints them, leaf first, by the sample's time."""
        flags = ("-F", f"time,ip,{fields}", "--ns", "--no-inline", "--max-stack", "2000")
        blocks = self.perf("script", "-i", path, *flags).stdout.strip().split("\n\n")
        rows = ([line.strip() for line in block.splitlines()] for block in blocks)
        return {time: frames for time, *frames in rows}

    def test_perf_reads_complete_stacks_without_unwinding(self):
        self.stacks(workload("stacks.c"), "deep")
        self.convert()
        self.assertNotIn("STACK_USER", self.perf("evlist", "-v").stdout)
        stacks = collections.Counter(
            ";".join(frame.split()[1] for frame in reversed(frames))
            for frames in self.chains("perf.data", "sym").values()
        )
        self.assert_stacks(stacks, r"_start;[^;]+;[^;]+;main;deep;(?:recurse;){1000}leaf")

    def test_same_frames_as_perfs_unwinder_on_the_same_stack_copies(self):
        need_perf_events()
        flags = ("-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "--call-graph", "dwarf")
        for name in ("edges", "realigned", "in_thread"):
            self.perf("record", *flags, "-o", "theirs.data", "--", workload("stacks.c"), name)
            self.convert("theirs.data")
            theirs, ours = (self.chains(path, "sym,dso") for path in ("theirs.data", "perf.data"))
            self.assertEqual(theirs.keys(), ours.keys())
            # perf skips frames in the loader and guesses in start-up code, so it is no judge there.
            leaves = {"leaf", "edges", "brief", "tiny"}
            judged = [time for time, frames in theirs.items() if frames[0].split()[1] in leaves]
            self.assertGreater(len(judged), 50)
            for time in judged:
                self.assertEqual(ours[time], theirs[time])


class WhileConverting(StackCase):
    def install_large(self):
        """It is too large to be copied, so the converter has it mapped when it shrinks."""
        with open(shutil.copy(workload("stacks.c"), self.dir / "large"), "ab") as large:
            large.truncate(64 << 20)

    def test_code_that_vanishes_under_the_unwinder_gives_no_false_caller(self):
        """Code with no unwind information is read for each sample."""
        need_x86_64()
        self.install_large()
        flags = ("-g", "-e", "cpu-clock:u", "-c", "20000", "-m", "32M", "--no-buildid-cache")
        self.record(*flags, "--", "./large", "in_assembly")
        rest, _ = self.dump_across_bus_error((), "bare_assembly", "large")
        stacks = [line.split("stack=[")[1] for line in rest if "bare_assembly" in line]
        self.assertGreater(len(stacks), 100)
        for stack in stacks:
            names = ";".join(reversed(re.findall(r"\w+ ([^\s+]+)\S* \(", stack)))
            callers = "" if "truncated" in stack else f"{MAIN};in_assembly;"
            self.assertRegex(names, f"^{callers}bare_assembly$", stack)

    def test_a_binary_that_is_written_over_costs_no_more_than_its_own_names(self):
        original = workload("stacks.c")
        self.install_large()
        script = f"./large plain; sleep 1; ./large deep; : >large; {original} in_thread"
        arguments = "--no-perf-data --no-inline --weight samples --folded out"
        flags = ("-g", "-e", "cpu-clock:u", "--no-buildid-cache", "--convert-args", arguments)
        self.record(*flags, "--", "sh", "-c", script)
        stacks = parse_folded((self.dir / "out").read_text())
        later = {";".join(stack[1:]): n for stack, n in stacks.items() if stack[0] == "stacks"}
        self.assert_stacks(later, CASES["in_thread"])
        self.assertGreater(sum(n for stack, n in stacks.items() if stack[0] == "large"), 60)
