"""Samples of every instruction that a thread runs, with the true callers to judge them by."""

import collections
import functools
import os
import pathlib
import re
import struct

import stream_builder as sb
from harness import workload

# As ptrace and perf order them. perf has four segment registers more, which it never records.
PTRACE_ORDER = "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig_ax ip cs flags sp ss".split()
PERF_ORDER = "ax bx cx dx si di bp sp ip flags cs ss r8 r9 r10 r11 r12 r13 r14 r15".split()
PERF_MASK = 0xFF0FFF
COPY_SIZE, WINDOW_STEP = 4096, 128
REGISTERS, STACK_COPY, JIT_LINES, CODE_WINDOW = 1 << 12, 1 << 13, 0x4B02, 0x4B21

Step = collections.namedtuple("Step", "registers copy chain returns code")
Stack = collections.namedtuple("Stack", "addresses names is_complete")


def _fields(data):
    at = 0
    while at < len(data):
        (size,) = struct.unpack_from("<Q", data, at)
        at += 8 + size
        yield data[at - size : at]


def _words(data):
    return struct.unpack(f"<{len(data) // 8}Q", data)


def _build_id(path):
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        head = file.read(8192)
    note = re.search(b"\4\0\0\0(.)\0\0\0\3\0\0\0GNU\0(.{20})", head, re.S)
    return note[2][: note[1][0]] if note else b""


class _Stream(sb.Stream):
    def event(self, *arguments):
        event = bytearray(super().event(*arguments))
        attr_at = len(event) - 12 - 128
        struct.pack_into("<QI", event, attr_at + 80, PERF_MASK, COPY_SIZE)
        return bytes(event)

    def note(self, kind, pid, ip, data):
        words = self.pack("8Q", self.now, self.now, pid, pid, 0, 0, ip, len(data))
        self.samples += self.record(kind, 8, words + data)

    def step(self, pid, step):
        self.now += 1000
        ip = step.registers["ip"]
        body = self.pack("QQIIQIIQ", 100, ip, pid, pid, self.now, 0, 0, self.period)
        if self.fields & sb.CALLCHAIN:
            words = (2 + len(step.chain), sb.IN_USER, ip, *step.chain)
            body += self.pack(f"{len(words)}Q", *words)
        if self.fields & STACK_COPY:
            words = (2, *(step.registers[name] for name in PERF_ORDER), COPY_SIZE)
            body += self.pack(f"{len(words)}Q", *words)
            body += step.copy.ljust(COPY_SIZE) + self.pack("Q", len(step.copy))
        self.samples += self.record(9, 2, body)


class Steps:
    """The steps of one process, with its /proc/PID/maps and the lines of its perf map."""

    def __init__(self, case, pid, maps, perf_map, steps):
        self.case, self.pid, self.maps, self.perf_map, self.steps = case, pid, maps, perf_map, steps

    @functools.cache
    def name_at(self, address):
        """By the last line of the perf map that covers it."""
        for line in reversed(self.perf_map):
            start, size, name = line.split(None, 2)
            if 0 <= address - int(start, 16) < int(size, 16):
                return name.decode().strip()
        return None

    def _describe_process(self, stream):
        for line in self.maps.decode().splitlines():
            span, rights, offset, _, _, *path = line.split(None, 5)
            start, end = (int(word, 16) for word in span.split("-"))
            if "x" in rights:
                path = "".join(path) or "//anon"
                found = _build_id(path)
                mark, misc = struct.pack("B3x20s", len(found), found), 0x4002 if found else 2
                stream.mapping(self.pid, start, end - start, mark, path, misc, int(offset, 16))
        stream.now += 1000
        for at in range(0, len(self.perf_map), 100):
            stream.note(JIT_LINES, self.pid, 0, b"".join(self.perf_map[at : at + 100]))

    def stacks(self, *, chain=False, copy=False, code=False):
        """What kprof-convert makes of each step, from a sample with these parts."""
        stream = _Stream(fields=sb.CALLCHAIN * chain | (REGISTERS | STACK_COPY) * copy)
        self._describe_process(stream)
        for number, step in enumerate(self.steps):
            ip = step.registers["ip"]
            stream.now += 1000
            if code and step.code:
                stream.note(CODE_WINDOW, self.pid, ip - ip % WINDOW_STEP, step.code)
            stream.step(self.pid, step)
            if number % 100 == 99:
                stream.round()
        (self.case.dir / "steps.dat").write_bytes(bytes(stream.end()))
        flags = ("--no-perf-data", "--no-inline", "--dump")
        dump = self.case.convert(*flags, "steps.dat").stdout
        stacks = []
        for text in re.findall(r" stack=\[(.*)\]$", dump, re.M):
            frames = re.findall(r"(?:^|; )(0x\w+) (.*?)(?:\+0x\w+)? \([^()]*\)(?=; |$)", text)
            stacks.append(Stack([int(address, 16) for address, _ in frames],
                                [name for _, name in frames], "truncated" not in text))
        self.case.assertEqual(len(stacks), len(self.steps))
        return stacks


class Stepped(Steps):
    """One run of tests/workloads/stepper.c."""

    def __init__(self, case, count, *command, settle_ms=0, **options):
        case.need_strace()
        stepper = (workload("stepper.c"), settle_ms, count)
        output = case.run_command(*stepper, *command, text=False, **options)
        pid, maps, *rest = _fields(output.stdout)
        pid = int.from_bytes(pid, "little")
        path = pathlib.Path(f"/tmp/perf-{pid}.map")
        perf_map = path.read_bytes().splitlines(True) if path.exists() else []
        path.unlink(missing_ok=True)
        steps = [
            Step(dict(zip(PTRACE_ORDER, _words(registers))), copy, _words(chain), _words(returns),
                 code)
            for registers, copy, chain, returns, code in zip(*[iter(rest)] * 5)
        ]
        super().__init__(case, pid, maps, perf_map, steps)
