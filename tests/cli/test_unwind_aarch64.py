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
