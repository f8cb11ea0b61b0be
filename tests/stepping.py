"""Samples of every instruction that a thread runs, with the true callers to judge them by."""

import collections
import re
import struct

import foreign
from harness import workload

# As ptrace and perf order them. perf has four segment registers more, which it never records.
PTRACE_ORDER = "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig_ax ip cs flags sp ss".split()
PERF_ORDER = "ax bx cx dx si di bp sp ip flags cs ss r8 r9 r10 r11 r12 r13 r14 r15".split()
PERF_MASK = 0xFF0FFF
COPY_SIZE = 4096

Step = collections.namedtuple("Step", "registers copy chain returns")
Stack = collections.namedtuple("Stack", "addresses names is_complete")


def _fields(data):
    at = 0
    while at < len(data):
        (size,) = struct.unpack_from("<Q", data, at)
        at += 8 + size
        yield data[at - size : at]


def _words(data):
    return struct.unpack(f"<{len(data) // 8}Q", data)


class Stepped:
    """One run of tests/workloads/stepper.c."""

    def __init__(self, case, count, *command, **options):
        case.need_strace()
        self.case = case
        output = case.run_command(workload("stepper.c"), count, *command, text=False, **options)
        pid, self.maps, *rest = _fields(output.stdout)
        self.pid = int.from_bytes(pid, "little")
        self.steps = [
            Step(dict(zip(PTRACE_ORDER, _words(registers))), copy, _words(chain), _words(returns))
            for registers, copy, chain, returns in zip(*[iter(rest)] * 4)
        ]

    def _mappings(self, w):
        for line in self.maps.decode().splitlines():
            span, rights, offset, _, _, *path = line.split(None, 5)
            start, end = (int(word, 16) for word in span.split("-"))
            if "x" in rights:
                yield w.mmap(self.pid, start, end - start, "".join(path) or "//anon",
                             offset=int(offset, 16))

    def stacks(self, *fields, options=()):
        """What kprof-convert makes of each step, from a sample with these fields."""
        event = foreign.Event(fields=("ip", "tid", "time", *fields), regs=PERF_MASK, stack=COPY_SIZE)
        w = foreign.Writer(event)
        records = list(self._mappings(w))
        for step in self.steps:
            ip = step.registers["ip"]
            records.append(w.sample(self.pid, ip, 2, callchain=(foreign.IN_USER, ip, *step.chain),
                                    regs=[step.registers[name] for name in PERF_ORDER],
                                    stack=step.copy))
        path = self.case.dir / "steps.data"
        path.write_bytes(w.perf_file(b"".join(records), arch=w.string("x86_64")))
        dump = self.case.convert("--no-perf-data", "--no-inline", "--dump", path, *options).stdout
        stacks = []
        for text in re.findall(r" stack=\[(.*)\]$", dump, re.M):
            frames = re.findall(r"(?:^|; )(0x\w+) (.*?)(?:\+0x\w+)? \([^()]*\)(?=; |$)", text)
            stacks.append(Stack([int(address, 16) for address, _ in frames],
                                [name for _, name in frames], "truncated" not in text))
        self.case.assertEqual(len(stacks), len(self.steps))
        return stacks
