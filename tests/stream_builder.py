"""Builds kprof streams from kprof-session(5) alone, in either byte order, with no kernel.

Run as a program, it prints the stream that tests/fixtures holds: stream_builder.py little|big
"""

import ctypes
import functools
import hashlib
import struct
import sys

HOST, EVENTS, SIDEBAND, SAMPLES, ROUND, TOTALS, END, IDENTITIES, FILE, SYMBOLS, TRACING = range(
    1, 12
)
REQUIRED, ZSTD, REPEATS = 1, 2, 4
IP, TID, TIME, ADDR, CALLCHAIN, CPU, PERIOD, BRANCHES = 1, 2, 4, 8, 32, 128, 256, 2048
RAW, IDENTIFIER = 1024, 65536
CPU_CLOCK, PAGE_FAULTS, BRANCH_INSTRUCTIONS, CYCLES = (1, 0), (1, 2), (0, 4), (0, 0)
TRACEPOINT = (2, 300)
EXCLUDE_KERNEL, FREQUENCY, SAMPLE_ID_ALL = 5, 10, 18
MS = 1_000_000
START = 5000 * MS
KERNEL_TEXT = 0xFFFFFFFF81000000
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
TEXT_OFFSET, FUNCTION_SIZE = 0x200, 256


class Hash128(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


@functools.cache
def _function(library, name, result, *parameters):
    function = getattr(ctypes.CDLL(library), name)
    function.restype, function.argtypes = result, parameters
    return function


def xxh3(data, seed, bits=64):
    result = ctypes.c_uint64 if bits == 64 else Hash128
    parameters = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)
    function = _function("libxxhash.so.0", f"XXH3_{bits}bits_withSeed", result, *parameters)
    return function(data, len(data), seed)


def compress(data):
    span = (ctypes.c_char_p, ctypes.c_size_t)
    function = _function("libzstd.so.1", "ZSTD_compress", span[1], *span, *span, ctypes.c_int)
    out = ctypes.create_string_buffer(len(data) + 1024)
    size = function(out, len(out), data, len(data), 1)
    return out.raw[:size]


def string(text):
    return (text if isinstance(text, bytes) else str(text).encode()) + b"\0"


def padded(data, size=8):
    return data + bytes(-len(data) % size)


class Binary:
    """A small ELF file with a symbol for each name. The first is its entry."""

    def __init__(self, path, names, base=0x400000):
        self.path, self.names, self.base = path, list(names), base
        self.index = {name: i for i, name in enumerate(self.names)}
        self.build_id = hashlib.sha1(repr((path, self.names)).encode()).digest()
        self.size = TEXT_OFFSET + FUNCTION_SIZE * len(self.names)

    def __getitem__(self, name):
        """A run-time address inside the function."""
        return self.base + TEXT_OFFSET + FUNCTION_SIZE * self.index[name] + 4

    def image(self, pack, is_big):
        note = pack("III", 4, 20, 3) + b"GNU\0" + self.build_id
        symbols, names = bytearray(24), bytearray(1)
        for i, name in enumerate(self.names):
            address = TEXT_OFFSET + FUNCTION_SIZE * i
            symbols += pack("IBBHQQ", len(names), 0x12, 0, 2, address, FUNCTION_SIZE)
            names += string(name)
        titles = b"\0.note.gnu.build-id\0.text\0.symtab\0.strtab\0.shstrtab\0"
        note_at, names_at = 176, self.size + len(symbols)
        tables = padded(symbols + names + titles)
        sections = bytes(64)
        for title, *fields in (
            (b".note", 7, 2, note_at, note_at, len(note), 0, 0, 4, 0),
            (b".text", 1, 6, TEXT_OFFSET, TEXT_OFFSET, self.size - TEXT_OFFSET, 0, 0, 16, 0),
            (b".symtab", 2, 0, 0, self.size, len(symbols), 4, 1, 8, 24),
            (b".strtab", 3, 0, 0, names_at, len(names), 0, 0, 1, 0),
            (b".shstrtab", 3, 0, 0, names_at + len(names), len(titles), 0, 0, 1, 0),
        ):
            sections += pack("IIQQQQIIQQ", titles.index(title), *fields)
        head = padded(b"\x7fELF\2" + bytes([1 + is_big, 1]), 16)
        head += pack("HHIQQQ", 3, 62, 1, TEXT_OFFSET, 64, self.size + len(tables))
        head += pack("I6H", 0, 64, 56, 2, 64, 6, 5)
        head += pack("II6Q", 1, 5, 0, 0, 0, self.size, self.size, 4096)
        head += pack("II6Q", 4, 4, note_at, note_at, note_at, len(note), len(note), 4)
        return (head + note).ljust(self.size, b"\0") + tables + sections


class Stream:
    """Each record takes the time `now`. round() turns the records so far into blocks."""

    def __init__(self, events=(("cpu-clock", CPU_CLOCK),), fields=0, order="little", **options):
        """`options` are the header's `versions`, the attrs' `period` and `flags`, and HOST's."""
        self.order, self.id = order, 0x0123456789ABCDEF
        self.fields = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | fields
        self.period = options.pop("period", MS)
        self.flags = options.pop("flags", ())
        head = b"KPROFSES" + self.pack(
            "IHHQ", 0x01020304, *options.pop("versions", (1, 1)), self.id
        )
        self.header = 2 * (head + self.pack("Q", xxh3(head, 0)))
        self.blocks, self.types, self.embedded = [], [], set()
        self.sideband, self.samples = bytearray(), bytearray()
        self.now = START
        host = {"hostname": "example", "release": "6.1.0", "arch": "x86_64", "version": "1"}
        host |= {"target": "app input", "target_kind": 1, "cpus_available": 4, "cpus_online": 4}
        host |= {"page_size": 4096, "start_time": START, "wall_time": 10**18, **options}
        for _ in range(2):
            self.block(HOST, b"".join(string(k) + string(v) for k, v in host.items()))
            self.block(EVENTS, b"".join(self.event(i, *e) for i, e in enumerate(events)), REQUIRED)

    def __bytes__(self):
        return self.header + b"".join(self.blocks)

    def pack(self, layout, *values):
        return struct.pack((">" if self.order == "big" else "<") + layout, *values)

    def bit(self, number):
        """Where a C compiler puts that bit of a word of bit-fields."""
        return 1 << (63 - number if self.order == "big" else number)

    def event(self, index, name, kind):
        flags = sum(self.bit(number) for number in (SAMPLE_ID_ALL, *self.flags))
        attr = self.pack("II5Q", kind[0], 128, kind[1], self.period, self.fields, 0, flags)
        attr = attr.ljust(72, b"\0") + self.pack("Q", 8 if self.fields & BRANCHES else 0)
        head = self.pack("III", index, index, 0) + string(name) + self.pack("I", 128)
        return head + attr.ljust(128, b"\0") + self.pack("IQ", 1, 100 + index)

    def block(self, kind, body, flags=0, raw_size=None):
        stored = compress(bytes(body)) if flags & ZSTD else bytes(body)
        counts = (len(self.blocks), self.types.count(SIDEBAND), len(stored), raw_size or len(body))
        head = b"KFRM" + self.pack("HH4IQ", kind, flags, *counts, xxh3(stored, self.id))
        self.blocks.append(head + self.pack("Q", xxh3(head, self.id)) + stored)
        self.types.append(kind)

    def record(self, kind, misc, body):
        return self.pack("IHH", kind, misc, 8 + len(padded(body))) + padded(body)

    def other(self, kind, body, pid, tid=None, misc=0):
        """A record that is no sample."""
        trailer = self.pack("IIQIIQ", pid, tid or pid, self.now, 0, 0, 100)
        return self.record(kind, misc, padded(body) + trailer)

    def comm(self, pid, name, tid=None, is_exec=False):
        body = self.pack("II", pid, tid or pid) + string(name)
        self.sideband += self.other(3, body, pid, tid, 0x2000 * is_exec)

    def fork(self, parent, pid, tid=None, kind=7):
        body = self.pack("4IQ", pid, parent, tid or pid, parent, self.now)
        self.sideband += self.other(kind, body, pid, tid)

    def exit(self, pid):
        self.fork(1, pid, kind=4)

    def mapping(self, pid, start, size, mark, path, misc, offset=0):
        body = self.pack("IIQQQ", pid, pid, start, size, offset) + mark + self.pack("II", 5, 2)
        self.sideband += self.other(10, body + string(path), pid, misc=misc)

    def mmap(self, pid, binary):
        """Maps the binary, and embeds it in the stream."""
        mark = bytes([20, 0, 0, 0]) + binary.build_id
        self.mapping(pid, binary.base, binary.size + -binary.size % 4096, mark, binary.path, 0x4002)
        if binary.build_id in self.embedded:
            return
        self.embedded.add(binary.build_id)
        of_mark = xxh3(binary.build_id, 1, 128)
        of_path = xxh3(string(binary.path)[:-1], of_mark.low, 128)
        image, step = binary.image(self.pack, self.order == "big"), 1 << 19
        for at in range(0, len(image), step):
            head = self.pack("4Q", of_path.high ^ of_mark.high, of_path.low, len(image), at)
            self.block(FILE, head + image[at : at + step], ZSTD * (len(image) - at > 512))

    def run(self, pid, comm, *binaries):
        self.comm(pid, comm, is_exec=True)
        for binary in binaries:
            self.mmap(pid, binary)

    def kernel(self, *names):
        """Returns an address in each function."""
        path = "[kernel.kallsyms]_text"
        self.mapping(2**32 - 1, KERNEL_TEXT, 1 << 24, bytes(24), path, 1, KERNEL_TEXT)
        starts = [KERNEL_TEXT + 4096 * (i + 1) for i in range(len(names))]
        entries = (self.pack("QI", at, 256) + string(name) for at, name in zip(starts, names))
        self.block(SYMBOLS, b"".join(entries))
        return [at + 4 for at in starts]

    def jit(self, pid, name, base=0x7000000):
        """Returns an address in the generated function."""
        self.mapping(pid, base, 4096, bytes(24), "//anon", 2)
        line = f"{base:x} 40 {name}\n".encode()
        words = self.pack("8Q", self.now, self.now, pid, pid, 0, 0, 0, len(line))
        self.sideband += self.record(0x4B02, 8, words + line)
        return base + 4

    def sample(self, pid, *stack, period=MS, event=0, tid=None, cpu=0, addr=0, branches=()):
        """`stack` runs from the root to the leaf. Time moves on by 1 us first."""
        self.now += 1000
        body = self.pack("QQIIQ", 100 + event, stack[-1], pid, tid or pid, self.now)
        body += self.pack("Q", addr) if self.fields & ADDR else b""
        body += self.pack("IIQ", cpu, 0, period)
        if self.fields & CALLCHAIN:
            kernel = [a for a in reversed(stack) if a >= KERNEL_TEXT]
            user = [a for a in reversed(stack) if a < KERNEL_TEXT]
            chain = [IN_KERNEL] * bool(kernel) + kernel + [IN_USER] * bool(user) + user
            body += self.pack(f"Q{len(chain)}Q", len(chain), *chain)
        body += self.pack("IH10x", 12, TRACEPOINT[1]) if self.fields & RAW else b""
        if self.fields & BRANCHES:
            body += self.pack("Q", len(branches))
            for source, target, is_missed in branches:
                body += self.pack("3Q", source, target, self.bit(0 if is_missed else 1))
        self.samples += self.record(9, 1 if stack[-1] >= KERNEL_TEXT else 2, body)

    def lost(self, pid, count):
        self.samples += self.other(2, self.pack("QQ", 100, count), pid)

    def throttle(self, pid):
        self.samples += self.other(5, self.pack("3Q", self.now, 100, 100), pid)

    def totals(self, lost=0, dropped=0, dropped_stacks=0, enabled=0, running=0):
        self.block(TOTALS, self.pack("I5Q", 0, lost, dropped, dropped_stacks, enabled, running))

    def with_repeats(self, data):
        """Takes every run of 16 bytes that came before from its first place."""
        steps, literal = b"", b""
        for at in range(0, len(data), 16):
            piece = data[at : at + 16]
            earlier = data.find(piece, 0, at)
            if earlier < 0:
                literal += piece
            else:
                steps += self.pack("III", len(literal), len(piece), at - earlier) + literal
                literal = b""
        return steps + self.pack("III", len(literal), 0, 0) + literal

    def round(self, flags=0):
        if self.sideband:
            self.block(SIDEBAND, self.sideband, REQUIRED)
        if self.samples:
            body = self.with_repeats(self.samples) if flags & REPEATS else self.samples
            self.block(SAMPLES, body, REQUIRED | flags)
        self.sideband, self.samples = bytearray(), bytearray()
        self.block(ROUND, self.pack("QQ", self.now + 1, self.now))
        self.now += 1000

    def end(self, user_ns=0, system_ns=0):
        self.round()
        self.block(END, self.pack("QIIQQ", self.now, 1, 0, user_ns, system_ns))
        return self


def example(order="little"):
    """Two events, and two programs that one process runs in turn at the same address."""
    stream = Stream((("cpu-clock", CPU_CLOCK), ("page-faults", PAGE_FAULTS)), CALLCHAIN, order)
    app = Binary("/example/app", ["_start", "main", "parse", "walk"])
    library = Binary("/example/libsum.so", ["init", "sum"], 0x7F0000000000)
    tool = Binary("/example/tool", ["_start", "tool_main", "pack", "flush"])
    main = (app["_start"], app["main"])
    syscall, copy = stream.kernel("do_syscall", "copy_page")
    stream.run(10, "app", app, library)
    stream.fork(10, 10, tid=11)
    stream.comm(10, "worker", tid=11)
    for _ in range(6):
        stream.sample(10, *main, app["parse"], period=5 * MS)
    stream.sample(10, *main, app["parse"], syscall, copy, period=8 * MS, cpu=1)
    stream.sample(10, *main, app["parse"], period=3, event=1)
    stream.round(ZSTD | REPEATS)

    stream.now = START + 100 * MS
    script = stream.jit(10, "script")
    for _ in range(4):
        stream.sample(10, *main, app["walk"], app["walk"], library["sum"], period=3 * MS, tid=11)
    stream.sample(10, *main, script, period=7 * MS)
    stream.sample(10, app["walk"], library["sum"], period=2 * MS, cpu=1)
    stream.fork(10, 20)
    stream.sample(20, *main, app["walk"], period=MS, cpu=2)
    stream.round(ZSTD)

    stream.now = START + 190 * MS
    stream.run(20, "tool", tool)
    stream.sample(20, tool["_start"], tool["tool_main"], tool["pack"], period=25 * MS, cpu=2)
    stream.lost(20, 2)
    stream.throttle(20)
    stream.round()
    stream.sample(20, tool["_start"], tool["tool_main"], tool["flush"], period=15 * MS, cpu=2)
    stream.sample(20, tool["_start"], tool["tool_main"], period=1, event=1, cpu=2)
    stream.now += 1000
    stream.exit(20)
    stream.totals(lost=2)
    return stream.end()


if __name__ == "__main__":
    sys.stdout.buffer.write(bytes(example(sys.argv[1])))
