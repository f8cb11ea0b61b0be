"""Reads what kprof-record wrote, apart from kprof-convert, and checks the stream's promises."""

import collections
import ctypes
import ctypes.util
import functools
import os
import pathlib
import resource
import signal
import struct
import subprocess
import types

import harness

HOST, EVENTS, SIDEBAND, SAMPLES, ROUND, TOTALS, END, IDENTITIES, FILE, SYMBOLS = range(1, 11)
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, SWITCH, SWITCH_WIDE = 1, 2, 3, 4, 7, 9, 10, 14, 15
GAP_BEGIN, GAP_END, JIT_LINES, WAIT_STACK, SWITCHES_LOST = range(0x4B00, 0x4B05)
ADDR, CALLCHAIN, PERIOD, RAW, STACK, IDENTIFIER = 8, 32, 256, 1024, 8192, 65536
KERNEL, USER = 1, 2
EXEC = SWITCH_OUT = 0x2000
HAS_BUILD_ID = PREEMPTED = 0x4000
Item = types.SimpleNamespace


@functools.cache
def _zstd():
    return ctypes.CDLL(ctypes.util.find_library("zstd") or "libzstd.so.1")


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data), "a field runs past its end"
        return self.data[self.at - size : self.at]

    def read(self, layout):
        values = struct.unpack("=" + layout, self.take(struct.calcsize("=" + layout)))
        return values[0] if len(layout) == 1 else values

    def text(self):
        return os.fsdecode(self.take(self.data.index(0, self.at) + 1 - self.at)[:-1])


def _unpack_body(stored, flags, raw_size):
    assert raw_size <= 1 << 20
    if flags & 2:
        raw = ctypes.create_string_buffer(raw_size)
        size = ctypes.c_size_t
        assert _zstd().ZSTD_decompress(raw, size(raw_size), stored, size(len(stored))) == raw_size
        stored = raw.raw
    if not flags & 4:
        return stored
    steps, body = Cursor(stored), bytearray()
    while steps:
        literal, length, distance = steps.read("III")
        body += steps.take(literal)
        body += body[len(body) - distance : len(body) - distance + length]
    assert len(body) <= 4 << 20
    return bytes(body)


def _blocks(data):
    assert b"KPROFSES".startswith(data[:8])
    at = 64
    while at + 40 <= len(data):
        sync, kind, flags, _, _, stored, raw = struct.unpack_from("=4sHHIIII", data, at)
        assert sync == b"KFRM"
        at += 40 + stored
        if at <= len(data):
            yield kind, _unpack_body(data[at - stored : at], flags, raw)


class Recording:
    def __init__(self, data):
        self.host, self.events, self.end, self.records = {}, {}, None, []
        self.identities, self.files, self.symbols = {}, {}, []
        self.blocks, self._event_by_id, self._promise = [], {}, 0
        readers = {
            HOST: self._host,
            EVENTS: self._event,
            SIDEBAND: self._record,
            SAMPLES: self._record,
            ROUND: self._round,
            TOTALS: self._totals,
            END: self._end,
            IDENTITIES: self._identity,
            FILE: self._file,
            SYMBOLS: self._symbol,
        }
        for kind, body in _blocks(data):
            assert not self.end, "a block follows the end"
            self.blocks.append(kind)
            cursor = Cursor(body)
            while cursor and kind in readers:
                readers[kind](cursor)
        self.records.sort(key=lambda record: record.time)
        self._follow_tasks()
        self.samples = self.of(SAMPLE)

    def of(self, *kinds):
        return [record for record in self.records if record.kind in kinds]

    def _host(self, body):
        key, value = body.text(), body.text()
        self.host[key] = value

    def _event(self, body):
        index, leader, flags = body.read("III")
        name, attr = body.text(), body.take(body.read("I"))
        kind, _, config, rate, fields = struct.unpack_from("=IIQQQ", attr)
        registers, copy_size = struct.unpack_from("=QI", attr, 80)
        event = Item(name=name, leader=leader, is_off_cpu=bool(flags), type=kind, config=config)
        vars(event).update(rate=rate, fields=fields, registers=registers, copy_size=copy_size)
        event = self.events.setdefault(index, event)
        for _ in range(body.read("I")):
            self._event_by_id[body.read("Q")] = event

    def _totals(self, body):
        event = self.events[body.read("I")]
        event.lost, event.dropped_samples, event.dropped_stacks, _, _ = body.read("QQQQQ")

    def _round(self, body):
        promise, now = body.read("QQ")
        assert self._promise <= promise <= now
        self._promise = promise

    def _end(self, body):
        time, ended, status, user, system = body.read("QIIQQ")
        self.end = Item(time=time, command_ended=bool(ended), status=status, cpu=user + system)

    def _identity(self, body):
        key, (size, _) = body.take(16), body.read("QQ")
        self.identities[key] = Item(size=size, build_id=body.take(body.read("B")).hex())

    def _file(self, body):
        key, (_, offset) = body.take(16), body.read("QQ")
        assert key in self.identities, "a file comes before its identity"
        earlier = self.files.get(key, b"")[:offset]
        assert len(earlier) == offset
        self.files[key] = earlier + body.take(len(body.data) - body.at)

    def _symbol(self, body):
        start, size = body.read("QI")
        self.symbols.append(Item(start=start, end=start + size, name=body.text()))

    def _record(self, body):
        kind, misc, size = body.read("IHH")
        assert size % 8 == 0
        fields = Cursor(body.take(size - 8))
        record = Item(kind=kind, misc=misc, mode=misc & 7)
        if kind == SAMPLE:
            self._sample(record, fields)
        elif kind >= GAP_BEGIN:
            record.time, record.other_time, record.pid, record.tid = fields.read("QQQQ")
            _, record.sp, record.ip, length = fields.read("QQQQ")
            record.bytes = fields.take(length)
        else:
            self._kernel_record(record, fields)
        # The kernel stamps a record just before it writes it, and a busy host can stall between.
        assert record.time + 10**9 > self._promise, "a record is older than a round promised"
        assert record.time > 0
        self.records.append(record)

    def _kernel_record(self, record, fields):
        has_id = self.events[0].fields & IDENTIFIER
        trailer = fields.data[-32:] if has_id else fields.data[-24:]
        record.pid, record.tid, record.time = struct.unpack_from("=IIQ", trailer)
        if record.kind in (MMAP, MMAP2):
            record.pid, record.tid, record.start, length, record.offset = fields.read("IIQQQ")
            record.end = record.start + length
            record.mark = fields.take(32)[:24] if record.kind == MMAP2 else b""
            has_build_id = record.misc & HAS_BUILD_ID
            record.build_id = record.mark[4 : 4 + record.mark[0]].hex() if has_build_id else None
            record.path = fields.text()
        elif record.kind == COMM:
            (record.pid, record.tid), record.name = fields.read("II"), fields.text()
        elif record.kind in (FORK, EXIT):
            record.pid, record.parent, record.tid, record.parent_tid = fields.read("IIII")

    def _sample(self, sample, fields):
        has_id = self.events[0].fields & IDENTIFIER
        event = sample.event = self._event_by_id[fields.read("Q")] if has_id else self.events[0]
        sample.ip, sample.pid, sample.tid, sample.time = fields.read("QIIQ")
        sample.addr = fields.read("Q") if event.fields & ADDR else None
        sample.cpu, _ = fields.read("II")
        sample.period = fields.read("Q") if event.fields & PERIOD else event.rate
        if event.fields & CALLCHAIN:
            sample.chain = [fields.read("Q") for _ in range(fields.read("Q"))]
        if event.fields & RAW:
            fields.take(fields.read("I"))
        if event.fields & STACK:
            sample.abi = fields.read("Q")
            fields.take(8 * bin(event.registers).count("1") if sample.abi else 0)
            field = fields.take(fields.read("Q"))
            sample.stack = field[: fields.read("Q")] if field else None
            assert not field or len(field) - len(sample.stack) <= 8, "a stack copy is not trimmed"
        assert not fields, "a sample is longer than its fields"

    def _follow_tasks(self):
        """Gives each sample its comm and its mapping, or None."""
        maps, comms = collections.defaultdict(list), {}
        for record in self.records:
            if record.kind in (GAP_BEGIN, GAP_END):
                maps.clear()
            elif record.kind in (MMAP, MMAP2):
                maps[record.pid].append(record)
            elif record.kind == COMM:
                comms[record.tid] = record.name
                if record.misc & EXEC:
                    maps[record.pid] = []
            elif record.kind == FORK:
                comms[record.tid] = comms.get(record.parent_tid)
                maps[record.pid] = list(maps[record.parent])
            elif record.kind == SAMPLE:
                found = (m for m in reversed(maps[record.pid]) if m.start <= record.ip < m.end)
                record.comm, record.mapping = comms.get(record.tid), next(found, None)

    def samples_in(self, path):
        """Those in a binary, by its path or the last part of it."""
        return [
            sample
            for sample in self.samples
            if sample.mapping
            and str(path) in (sample.mapping.path, os.path.basename(sample.mapping.path))
        ]

    def holds_file(self, path):
        return pathlib.Path(path).read_bytes() in self.files.values()


def build_id(path):
    harness.need_tool("readelf")
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    return notes.split("Build ID: ")[1].split()[0]


def setting(name):
    return int(pathlib.Path(f"/proc/sys/kernel/perf_event_{name}").read_text())


def puppet(*flags, **options):
    return harness.workload("puppet.c", *flags, **options)


def limited(limit, soft, hard=None):
    """Options that start a program under an rlimit."""
    values = (soft, soft if hard is None else hard)
    return {"preexec_fn": lambda: resource.setrlimit(limit, values)}


def state_of(pid):
    """The letter that ps shows, or None if there is no such process."""
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]
    except (FileNotFoundError, ProcessLookupError):
        return None


class RecordCase(harness.Case):
    def load(self, name="session.dat"):
        return Recording((self.dir / name).read_bytes())

    def recording(self, *arguments, **options):
        """Runs kprof-record to its end; what it said is in `self.said`."""
        self.said = self.record(*arguments, **options).stderr
        return self.load()

    def start_recorder(self, *arguments, **options):
        harness.need_perf_events(options.get("user"))
        options = {"stderr": subprocess.PIPE, "text": True, **options}
        return self.start(*harness.recorder_command(arguments), **options)

    def start_dialogue(self, starter, *arguments, **options):
        """Starts a program whose workload says lines and waits for lines."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return starter(*arguments, **{**pipes, **options})

    def expect(self, process, word):
        line = process.stdout.readline().split()
        self.assertEqual(line[:1], [word])
        return [int(number, 0) for number in line[1:]]

    def tell(self, process, line=""):
        process.stdin.write(line + "\n")
        process.stdin.flush()

    def await_file(self, name="session.dat"):
        harness.wait_until((self.dir / name).exists, f"{name} appears")

    def finish(self, recorder, status=0):
        self.said = recorder.communicate(timeout=harness.TIMEOUT)[1]
        self.assertEqual(recorder.returncode, status, self.said)

    def need_system_wide(self):
        harness.need_root()
        harness.need_perf_events()

    def need_confinement(self):
        """That `nobody` may sample, but only user space."""
        harness.need_perf_events(harness.NOBODY)
        if setting("paranoid") != 2:
            self.skipTest("needs kernel.perf_event_paranoid 2")

    def need_namespaces(self):
        harness.need_root()
        harness.need_tool("unshare")
        if self.run_command("unshare", "-mpf", "--mount-proc", "true", status=None).returncode:
            self.skipTest("cannot make namespaces")

    def freeze(self, recorder):
        recorder.send_signal(signal.SIGSTOP)
        harness.wait_until(lambda: state_of(recorder.pid) == "T", "the recorder stops")

    def watchpoint(self):
        """A program, and the event that fires once for each of its hits."""
        harness.need_tool("nm")
        if not pathlib.Path("/sys/bus/event_source/devices/breakpoint").exists():
            self.skipTest("the kernel has no breakpoints")
        program = puppet("-no-pie")
        lines = self.run_command("nm", program).stdout.splitlines()
        address = next(line.split()[0] for line in lines if line.endswith(" watched"))
        return program, f"mem:0x{address}/4:w:u"

    def await_samples(self, path):
        """Waits until the running recorder has written samples in this binary."""
        self.await_file()
        harness.wait_until(lambda: self.load().samples_in(path), f"{path} has samples")
