"""The aarch64 unwinder, on registers and stacks that a cross-compiled program took of itself."""

import struct

import foreign
from harness import Case, need_tool, workload

CC = "aarch64-linux-gnu-gcc"
MAIN = "_start;__libc_start_main;__libc_start_call_main;main"
EXPECTED = [
    f"{MAIN};variable_frame;large_frame;bare_leaf",
    f"{MAIN};variable_frame;large_frame",
    f"{MAIN};framed;no_cfi;callback",
    f"{MAIN};framed;no_cfi;no_cfi_leaf",
    f"{MAIN};framed;no_cfi",
]
REGISTERS = 33


class Aarch64(Case):
    def samples(self, program, cpu):
        need_tool("qemu-aarch64")
        data = self.run_command("qemu-aarch64", "-cpu", cpu, program, text=False).stdout
        while data:
            *registers, size = struct.unpack_from(f"<{REGISTERS + 1}Q", data)
            start = 8 * (REGISTERS + 1)
            yield registers, data[start : start + size]
            data = data[start + size :]

    def stacks(self, program, samples):
        fields = ("ip", "tid", "time", "regs", "stack")
        w = foreign.Writer(foreign.Event(fields=fields, regs=(1 << REGISTERS) - 1, stack=16384))
        found = []
        for registers, stack in samples:
            sample = w.sample(7, registers[-1], time=1, regs=registers, stack=stack)
            (self.dir / "in.data").write_bytes(w.perf_file(sample, arch=w.string("aarch64")))
            (frames,) = self.folded("in.data", "--elf", program)
            found.append(";".join(frames[1:]))
        return found

    def test_with_and_without_frame_pointers(self):
        for flags in ((), ("-fno-omit-frame-pointer",)):
            program = workload("arm_frames.c", "-static", *flags, cc=CC)
            self.assertEqual(self.stacks(program, self.samples(program, "cortex-a57")), EXPECTED)

    def test_generated_code_that_has_not_saved_its_link_gives_no_caller(self):
        outer, middle, inner, sp = 0x50000000, 0x50000100, 0x50000200, 0x7FF00000
        fields = ("ip", "tid", "time", "regs", "stack")
        w = foreign.Writer(foreign.Event(fields=fields, regs=(1 << REGISTERS) - 1, stack=64))
        (self.dir / "tmp").mkdir()
        lines = f"{outer:x} 100 outer\n{middle:x} 100 middle\n{inner:x} 100 inner\n"
        (self.dir / "tmp/perf-7.map").write_text(lines)
        # The link, the return address in the frame that the fp points at, and the frames.
        for link, framed, expected in [
            (middle + 8, outer + 8, ("inner",)),
            (middle + 8, middle + 8, ("middle", "inner")),
            (inner + 8, middle + 8, ("middle", "inner")),
        ]:
            registers = [0] * 29 + [sp, link, sp, inner + 16]
            data = w.mmap(7, outer, 0x1000, "//anon")
            data += w.sample(7, inner + 16, 2, regs=registers, stack=w.words(0, framed))
            (self.dir / "in.data").write_bytes(w.perf_file(data, arch=w.string("aarch64")))
            (stack,) = self.folded("in.data", "--symfs", ".")
            self.assertEqual(stack[1:], ("[truncated]", *expected))

    def test_signed_return_addresses(self):
        program = workload("arm_frames.c", "-static", "-mbranch-protection=pac-ret+leaf", cc=CC)
        samples = list(self.samples(program, "max"))
        words = (word for _, stack in samples for (word,) in struct.iter_unpack("<Q", stack))
        self.assertTrue(any(word >> 48 and word % 2**48 < 2**24 for word in words))
        self.assertEqual(self.stacks(program, samples), EXPECTED)

    def test_a_short_stack_copy_is_marked(self):
        program = workload("arm_frames.c", "-static", cc=CC)
        registers, stack = next(self.samples(program, "cortex-a57"))
        found = self.stacks(program, [(registers, stack[:1024])])
        self.assertRegex(found[0], r"^\[truncated\];(variable_frame;)?large_frame;bare_leaf$")
