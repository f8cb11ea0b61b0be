"""The x86-64 unwinder without unwind information, on built samples, which never vary."""

import collections
import platform
import re
import struct
import unittest

import foreign
import stepping
from harness import Case, need_tool, workload

PID = 7
BP_SP_IP = 0b111 << 6
# In perf's order.
REGISTERS = {"ax": 0, "bx": 1, "cx": 2, "bp": 6, "sp": 7, "ip": 8, "r10": 18, "r13": 21}
LONGEST_CALL = 7
JIT, STACK, KERNEL_CODE = 0x50000000, 0x7FF00000, 0xFFFFFFFF81000000


class X86Case(Case):
    def setUp(self):
        if platform.machine() != "x86_64":
            raise unittest.SkipTest("needs x86-64")
        super().setUp()

    def stacks(self, w, records, *options):
        """For each sample, its addresses from the leaf on, and whether it is complete."""
        (self.dir / "in.data").write_bytes(w.perf_file(b"".join(records), arch=w.string("x86_64")))
        dump = self.convert("--no-perf-data", "--dump", "in.data", *options).stdout
        return [
            ([int(word, 16) for word in re.findall(r"(\w+) \S+ \(", text)], "truncated" not in text)
            for text in re.findall(r" stack=\[(.*)\]$", dump, re.M)
        ]

    def stack_writer(self, mask=BP_SP_IP):
        fields = ("ip", "tid", "time", "regs", "stack")
        return foreign.Writer(foreign.Event(fields=fields, regs=mask, stack=4096))

    def wide_writer(self):
        return self.stack_writer(sum(1 << number for number in REGISTERS.values()))

    def wide_sample(self, w, stack, **registers):
        values = [registers.get(name, 0) for name in REGISTERS]
        return w.sample(PID, registers["ip"], 2, regs=values, stack=stack)


class EveryInstruction(X86Case):
    """The judge is a list of callers that follows each call and return of the program."""

    def steps(self, program):
        data, at = self.run_command(program, text=False).stdout, 0
        calls, last_sp, last_ip = [], 0, 0
        while at < len(data):
            bp, sp, ip, size = struct.unpack_from("<4Q", data, at)
            stack = data[at + 32 : at + 32 + size]
            at += 32 + size
            (top,) = struct.unpack_from("<Q", stack)
            calls = [call for call in calls if call[0] >= sp]
            if sp == last_sp - 8 and 0 < top - last_ip <= LONGEST_CALL and top != ip:
                calls.insert(0, (sp, top - 1))
            last_sp, last_ip = sp, ip
            if calls:
                yield (bp, sp, ip), stack, [ip] + [address for _, address in calls]

    def check(self, cc, *flags):
        program = workload("stepped.c", "-static", "-fno-asynchronous-unwind-tables", *flags, cc=cc)
        steps, w = list(self.steps(program)), self.stack_writer()
        records = (w.sample(PID, regs[2], 1, regs=regs, stack=stack) for regs, stack, _ in steps)
        stacks = self.stacks(w, records, "--elf", program)
        self.assertGreater(len(steps), 1000)
        self.assertEqual(len(stacks), len(steps))
        start_up = stacks[0][0][len(steps[0][2]) :]
        for (_, _, expected), (found, is_complete) in zip(steps, stacks):
            self.assertEqual(found, expected + start_up if is_complete else expected[:1], cc)
        # No return can be found from the few instructions that jump through a switch's table.
        self.assertGreater(sum(is_complete for _, is_complete in stacks), 0.95 * len(steps))

    def test_without_frame_pointers(self):
        for cc in ("gcc", "clang"):
            self.check(cc)

    def test_with_frame_pointers(self):
        for cc in ("gcc", "clang"):
            self.check(cc, "-fno-omit-frame-pointer", "-fcf-protection")

    def test_musl(self):
        self.check("musl-gcc")
        self.check("musl-gcc", "-O0", "-fno-omit-frame-pointer")


class GeneratedCode(X86Case):
    """`outer` has called `middle`, which has called `inner`."""

    OUTER, MIDDLE, INNER, EARLIER = (JIT + 0x100 * i for i in range(4))
    MIDDLE_FP = STACK + 0x100

    def callers(self, runtime, offset, words, name="inner", **registers):
        """`words` lie below the frame of `middle`. There are none if the stack is marked."""
        w = self.wide_writer()
        stack = w.words(*words, 0, 0, 0, self.OUTER + 0x41)
        sp = self.MIDDLE_FP - 16 - 8 * len(words)
        registers = {"bp": self.MIDDLE_FP, "sp": sp, "ip": self.INNER + offset, **registers}
        (self.dir / "tmp").mkdir(exist_ok=True)
        (self.dir / f"tmp/perf-{PID}.map").write_text(f"{self.INNER:x} 100 {name}\n")
        records = (
            w.mmap(PID, 0x1000, 0x1000, f"/nowhere/{runtime}"),
            w.mmap(PID, JIT, 0x1000, "//anon"),
            self.wide_sample(w, stack, **registers),
        )
        ((found, _),) = self.stacks(w, records, "--symfs", self.dir)
        return [address - 0x40 for address in found[1:]]

    def test_before_and_after_the_frame(self):
        back = self.MIDDLE + 0x41
        cases = [("node", 0, [back]), ("node", 8, [back]), ("node", 15, [self.MIDDLE_FP, back])]
        for case in (*cases, ("libjvm.so", 7, [back]), ("libjvm.so", 0x80, [back])):
            self.assertEqual(self.callers(*case), [self.MIDDLE, self.OUTER], case)

    def test_a_return_address_left_in_the_frame_is_no_caller(self):
        frame, stale = [self.MIDDLE_FP, self.MIDDLE + 0x41], self.EARLIER + 0x41
        optimized = ("node", 0x80, [stale, *frame], "JS:*inner")
        for case in [optimized, ("libjvm.so", 0x80, [stale, 0, *frame])]:
            found = self.callers(*case, bp=self.MIDDLE_FP - 32, cx=99)
            self.assertEqual(found, [self.MIDDLE, self.OUTER], case)

    def test_v8_fills_the_frames_of_unoptimized_code(self):
        back = self.MIDDLE + 0x41
        for name in ("JS:~inner", "JS:^inner"):
            for words in ([back], [self.MIDDLE_FP, back]):
                self.assertEqual(self.callers("node", 0x34, words, name), [self.MIDDLE, self.OUTER])

    def test_a_frame_that_may_be_half_built_gives_no_caller(self):
        back, fp = self.MIDDLE + 0x41, self.MIDDLE_FP
        for *case, registers in [
            ("node", 0x5A, [back, 0], "JS:*inner", {"cx": 1}),
            ("node", 0x5A, [back], "wasm", {}),
            ("node", 0x65, [0, 0], "JS:*inner", {"r10": back, "cx": 3}),
            ("node", 0x58, [0, 0], "JS:~inner", {"cx": back}),
            ("libjvm.so", 0x28, [fp, back], {}),
            ("libjvm.so", 0x27, [0, 0, 0, back], {}),
            ("libjvm.so", 0x2C, [0, 0, fp, back], {}),
            ("libjvm.so", 0x2F, [0, self.EARLIER + 0x41, fp, back], {"bp": fp - 48}),
            ("libjvm.so", 0x50, [0, 0], "Interpreter", {"ax": back, "r13": fp - 16}),
            ("libjvm.so", 0x50, [0, 0], "Interpreter", {"r13": back, "bx": fp - 16}),
            ("another", 1, [fp, back], {}),
        ]:
            with self.subTest(case):
                self.assertEqual(self.callers(*case, **registers), [])
                self.assertIn("prologue or epilogue", self.convert("in.data", "--symfs", ".").stdout)

    def callers_with_code(self, code, words, **registers):
        """As callers(), in WebAssembly's code under Node.js, which the recorder has saved."""
        sp = self.MIDDLE_FP - 8 * len(words)
        registers = {"bp": self.MIDDLE_FP, "sp": sp, "ip": self.INNER + 0x80, **registers}
        stack = struct.pack(f"<{len(words) + 2}Q", *words, 0, self.OUTER + 0x41)
        step = stepping.Step(collections.defaultdict(int, registers), stack, (), (), code)
        maps = f"1000-2000 r-xp 0 0 0 /nowhere/node\n{JIT:x}-{JIT + 0x1000:x} r-xp 0 0 0"
        run = stepping.Steps(self, PID, maps.encode(), [b"%x 100 wasm\n" % self.INNER], [step])
        (found,) = run.stacks(copy=True, code=True)
        return [address - 0x40 for address in found.addresses[1:]]

    def test_code_that_was_freed_before_it_was_read_tells_nothing(self):
        words = [self.MIDDLE + 0x41]
        self.assertEqual(self.callers_with_code(b"\xc3", words), [self.MIDDLE, self.OUTER])
        for filler in (b"\xcc", b"\0"):
            self.assertEqual(self.callers_with_code(filler * 64, words), [], filler)

    def test_a_register_that_the_code_overwrites_names_no_caller(self):
        push_and_return, old = "4152c3", self.EARLIER + 0x41
        found = self.callers_with_code(bytes.fromhex(push_and_return), [0], r10=old)
        self.assertEqual(found[0], self.EARLIER)
        # movabs, mov, movzx, cmove, shl, neg and inc, each into r10.
        for write in ("49ba" + "11" * 8, "49c7c211111111", "4c0fb6d0", "4c0f44d0", "49c1e203",
                      "49f7da", "49ffc2"):
            found = self.callers_with_code(bytes.fromhex(write + push_and_return), [0], r10=old)
            self.assertNotIn(self.EARLIER, found, write)


class KernelOnly(X86Case):
    def test_only_the_kernels_own_threads_are_complete_without_a_user_part(self):
        chain = {"mode": foreign.KERNEL, "callchain": [foreign.IN_KERNEL, KERNEL_CODE]}
        for fields in (("callchain", "regs", "stack"), ("callchain",)):
            event = foreign.Event(fields=("ip", "tid", "time", *fields), regs=BP_SP_IP, stack=8)
            w = foreign.Writer(event)
            records = [w.mmap(pid, JIT, 0x1000, "//anon") for pid in (PID, 8)]
            records += [w.comm(PID, "app"), w.comm(8, "iou-wrk-8"), w.comm(2, "kthreadd")]
            records += [w.sample(pid, KERNEL_CODE, 2, stack=b"", **chain) for pid in (PID, 8, 2, 0)]
            complete = [is_complete for _, is_complete in self.stacks(w, records)]
            self.assertEqual(complete, [False, True, True, True])
            self.assertIn("recorded no user-space part", self.convert("in.data").stdout)


class Patterns(X86Case):
    def addresses(self, program):
        need_tool("nm")
        rows = (line.split() for line in self.run_command("nm", program).stdout.splitlines())
        return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}

    def test_a_frame_pointer_chain_that_skips_a_caller_is_marked(self):
        flags = ("-static", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
        program = workload("stepped.c", *flags)
        at = self.addresses(program)
        w = foreign.Writer(foreign.Event(fields=("ip", "tid", "callchain")))
        framed = at["work"] + 32
        chains = ([framed], [at["work"]], [at["tiny"] + 6], [framed, at["tiny"] + 7])
        records = (
            w.sample(PID, chain[0], callchain=[foreign.IN_USER, *chain, at["_start"] + 16])
            for chain in chains
        )
        complete = [is_complete for _, is_complete in self.stacks(w, records, "--elf", program)]
        self.assertEqual(complete, [True, False, False, False])

    def test_the_same_without_unwind_information(self):
        flags = ("-static", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables")
        program = workload("stepped.c", *flags, "-fcf-protection=none", "-O0")
        at = self.addresses(program)
        w = foreign.Writer(foreign.Event(fields=("ip", "tid", "callchain")))
        # push %rbp; mov %rsp,%rbp
        places = [at["tiny"] + offset for offset in (0, 1, 4)]
        records = (
            w.sample(PID, ip, callchain=[foreign.IN_USER, ip, at["_start"] + 16]) for ip in places
        )
        complete = [is_complete for _, is_complete in self.stacks(w, records, "--elf", program)]
        self.assertEqual(complete, [False, False, True])

    def test_the_same_at_the_start_of_generated_code(self):
        program = workload("stepped.c", "-static")
        w = foreign.Writer(foreign.Event(fields=("ip", "tid", "time", "callchain")))
        (self.dir / "tmp").mkdir()
        (self.dir / f"tmp/perf-{PID}.map").write_text(f"{JIT:x} 100 inner\n")
        back = self.addresses(program)["_start"] + 16
        records = [w.mmap(PID, JIT, 0x1000, "//anon")]
        for ip in (JIT, JIT + 1, JIT + 4):
            records.append(w.sample(PID, ip, 2, callchain=[foreign.IN_USER, ip, back]))
        stacks = self.stacks(w, records, "--elf", program, "--symfs", ".")
        self.assertEqual([is_complete for _, is_complete in stacks], [False, False, True])

    def test_both_threads_just_after_clone(self):
        need_tool("objdump")
        program, w = workload("stacks.c", "-static"), self.wide_writer()
        listing = self.run_command("objdump", "-d", "--no-show-raw-insn", program).stdout
        ip = int(re.search(r"syscall *\n *(\w+):.*test.*\n.*jl .*\n.*je .*\n.*ret", listing)[1], 16)
        back = int(re.search(r"<_start>:\n(?:.+\n)*?.*call .*\n *(\w+):", listing)[1], 16)
        parent = self.wide_sample(w, w.words(back), ax=99, sp=STACK, ip=ip)
        child = self.wide_sample(w, w.words(0), ax=0, sp=STACK, ip=ip)
        found = self.stacks(w, [parent, child], "--elf", program)
        self.assertEqual(found, [([ip, back - 1], True), ([ip], True)])

    def test_inside_the_return_from_a_signal(self):
        for cc in ("gcc", "musl-gcc"):
            program, w = workload("stepped.c", "-static", cc=cc), self.stack_writer()
            at = self.addresses(program)
            context = w.words(*[0] * 20, STACK + 176, at["_start"] + 2)
            places = [at["__restore_rt"] + offset for offset in (0, 7, 9)]
            records = (w.sample(PID, ip, regs=(0, STACK, ip), stack=context) for ip in places)
            expected = [([ip, at["_start"] + 2], True) for ip in places]
            self.assertEqual(self.stacks(w, records, "--elf", program), expected)
