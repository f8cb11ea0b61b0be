"""Builds other tools' recordings, and small ELF files, from the layouts that their makers give."""

import dataclasses
import struct

LITTLE, BIG = "<", ">"
NO_PID = 0xFFFFFFFF
KERNEL_BASE = 0xFFFFFFFF81000000
KERNEL, USER, GUEST_KERNEL, GUEST_USER = 1, 2, 4, 5
IN_KERNEL, IN_USER, USER_DEFERRED = (2**64 - n for n in (128, 512, 640))
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2 = 1, 2, 3, 4, 7, 9, 10

# Sample fields in the order of the record, each with its bit.
FIELDS = {
    "identifier": 16, "ip": 0, "tid": 1, "time": 2, "addr": 3, "id": 6, "stream_id": 9, "cpu": 7,
    "period": 8, "read": 4, "callchain": 5, "raw": 10, "branches": 11, "regs": 12, "stack": 13,
    "weight": 14, "data_src": 15, "transaction": 17, "intr_regs": 18, "phys_addr": 19,
    "cgroup": 21, "data_page_size": 22, "code_page_size": 23, "aux": 20,
}  # fmt: skip
TRAILER = ("tid", "time", "id", "stream_id", "cpu", "identifier")
FLAGS = {"exclude_user": 4, "exclude_kernel": 5, "freq": 10, "sample_id_all": 18}
FLAGS.update(exclude_guest=20, write_backward=27, build_id=34, defer=38)
FEATURES = {
    "tracing": 1, "build_ids": 2, "hostname": 3, "release": 4, "arch": 6, "cpus": 7,
    "cpu_name": 8, "memory": 10, "command": 11, "events": 12, "topology": 13, "numa": 14,
    "pmus": 16, "groups": 17, "auxtrace": 18, "cache": 20, "memory_map": 22, "directory": 24,
    "compressed": 27, "clock": 29, "pmu_caps": 31, "cpu_domains": 32, "machine": 33,
    "cache_line": 34, "future": 40,
}  # fmt: skip


def padded(data, step=8):
    return data + bytes(-len(data) % step)


def c_string(text, step=8):
    return padded(text.encode("utf-8", "surrogateescape") + b"\0", step)


@dataclasses.dataclass
class Event:
    name: str = "cpu-clock"
    type: int = 1
    config: int = 0
    period: int = 1000
    fields: tuple = ("ip", "tid", "time")
    flags: tuple = ("sample_id_all",)
    precise: int = 0
    ids: tuple = ()
    read_format: int = 0
    branch_type: int = 0
    regs: int = 0
    stack: int = 0


class Writer:
    """Records and headers in one byte order. The first event lays out each record's trailer."""

    def __init__(self, *events, order=LITTLE, attr_size=112):
        self.events, self.order, self.attr_size = events or (Event(),), order, attr_size

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def bit_fields(self, *fields):
        """One word of (first bit, width, value), filled as a compiler for this order does."""
        big = self.order == BIG
        return self.words(sum(v << (64 - at - width if big else at) for at, width, v in fields))

    def attr(self, event):
        sample_type = sum(1 << FIELDS[name] for name in event.fields)
        flags = [(FLAGS[name], 1, 1) for name in event.flags] + [(15, 2, event.precise)]
        attr = self.pack("II", event.type, self.attr_size)
        attr += self.words(event.config, event.period, sample_type, event.read_format)
        attr += self.bit_fields(*flags) + bytes(24)
        attr += self.pack("QQIiQ", event.branch_type, event.regs, event.stack, 0, event.regs)
        return attr.ljust(self.attr_size, b"\0")[: self.attr_size]

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def field(self, event, name, values):
        value = values.get(name)
        if name == "tid":
            return self.pack("II", values["pid"], values["pid"] if value is None else value)
        if name == "cpu":
            return self.pack("II", value or 0, 0)
        if name in ("id", "identifier", "stream_id"):
            return self.words(values.get("id", (*event.ids, 0)[0]))
        if name == "callchain":
            return self.words(len(value or ()), *(value or ()))
        if name in ("regs", "intr_regs"):
            return self.words(2, *value) if value else self.words(0)
        if name == "raw":
            return self.pack("I", len(value)) + value
        if name == "aux":
            return self.words(len(value)) + value
        if name == "stack":
            copy = value.ljust(event.stack, b"\xee")
            return self.words(event.stack) + copy + self.words(len(value))
        if name == "branches":
            return self.branches(event, value)
        return self.words(*value) if name == "read" else self.words(value or 0)

    def branches(self, event, entries):
        """Each entry is (from, to, cycles), and is marked as mispredicted."""
        data = self.words(len(entries)) + (self.words(3) if event.branch_type >> 17 & 1 else b"")
        for source, target, cycles in entries:
            data += self.words(source, target) + self.bit_fields((0, 1, 1), (4, 16, cycles))
        return data + (self.words(*[0xC0] * len(entries)) if event.branch_type >> 19 & 1 else b"")

    def sample(self, pid, ip, time=0, mode=USER, event=0, **values):
        event = self.events[event]
        values = {"pid": pid, "ip": ip, "time": time, "period": event.period, **values}
        parts = (self.field(event, name, values) for name in FIELDS if name in event.fields)
        return self.record(SAMPLE, b"".join(parts), mode)

    def sideband(self, kind, body, pid, time=0, misc=0, **values):
        event, values = self.events[0], {"pid": pid, "time": time, **values}
        names = [n for n in TRAILER if n in event.fields and "sample_id_all" in event.flags]
        return self.record(kind, body + b"".join(self.field(event, n, values) for n in names), misc)

    def mmap(self, pid, start, length, path, time=0, offset=0, mode=USER):
        body = self.pack("IIQQQ", pid, pid, start, length, offset) + c_string(path)
        return self.sideband(MMAP, body, pid, time, mode)

    def kernel_mmap(self):
        name = "[kernel.kallsyms]_text"
        return self.mmap(NO_PID, KERNEL_BASE, 4096, name, 0, KERNEL_BASE, KERNEL)

    def mmap2(self, pid, start, length, path, time=0, build_id=b""):
        mark = self.pack("B3x20s", 20, build_id) if build_id else self.pack("IIQQ", 8, 1, 77, 2)
        body = self.pack("IIQQQ", pid, pid, start, length, 0) + mark + self.pack("II", 5, 2)
        return self.sideband(MMAP2, body + c_string(path), pid, time, USER | bool(build_id) << 14)

    def comm(self, pid, name, time=0, tid=None, is_exec=False):
        body = self.pack("II", pid, tid or pid) + c_string(name)
        return self.sideband(COMM, body, pid, time, is_exec << 13, tid=tid)

    def task(self, kind, pid, parent, time=0, tid=None):
        body = self.pack("4IQ", pid, parent, tid or pid, parent, time)
        return self.sideband(kind, body, pid, time, tid=tid)

    def deferred(self, pid, cookie, frames, time):
        return self.sideband(22, self.words(cookie, len(frames), *frames), pid, time)

    def round(self):
        return self.record(68)

    def compressed(self, data, piece=1000, kind=81):
        """One unfinished zstd frame of stored blocks, cut into records wherever `piece` falls."""
        blocks = (data[at : at + piece] for at in range(0, len(data), piece))
        return self.zstd_records([(len(b) << 3).to_bytes(3, "little") + b for b in blocks], kind)

    def zstd_records(self, pieces, kind=81):
        pieces = [b"\x28\xb5\x2f\xfd\x00\x58" + pieces[0], *pieces[1:]]
        if kind == 83:
            pieces = [self.words(len(piece)) + padded(piece) for piece in pieces]
        return b"".join(self.record(kind, piece) for piece in pieces)

    def string(self, text, step=64):
        return self.pack("I", len(c_string(text, step))) + c_string(text, step)

    def strings(self, *texts, step=64):
        return self.pack("I", len(texts)) + b"".join(self.string(text, step) for text in texts)

    def event_names(self):
        body = self.pack("II", len(self.events), self.attr_size)
        for event in self.events:
            body += self.attr(event) + self.pack("I", len(event.ids))
            body += self.string(event.name) + self.words(*event.ids)
        return body

    def build_id(self, path, build_id, mode=USER, pid=NO_PID, sized=True, kind=0):
        """A pid of None gives the form from before guests."""
        body = b"" if pid is None else self.pack("I", pid)
        body += struct.pack("20sB3x", build_id, len(build_id) * sized) + c_string(path, 64)
        return self.record(kind, body, mode | sized << 15)

    def tracing(self, system, name, number):
        field = "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        text = f'name: {name}\nID: {number}\nformat:\n{field}\n\nprint fmt: "hit"\n'.encode()
        body = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == BIG, 8, 4096)
        body += b"header_page\0" + self.words(len(field)) + field.encode()
        body += b"header_event\0" + bytes(8) + self.pack("II", 0, 1)
        return body + c_string(system, 1) + self.pack("IQ", 1, len(text)) + text + bytes(16)

    def magic(self, old):
        return b"PERFFILE" if old else self.words(0x32454C4946524550)

    def lay_out(self, header_size, reverse=False):
        """The id lists, and the attr entries that point to them."""
        ids = entries = b""
        for event in self.events:
            section = (header_size + len(ids), 8 * len(event.ids))
            entries += self.attr(event) + self.words(*(section[::-1] if reverse else section))
            ids += self.words(*event.ids)
        return ids, entries

    def perf_file(self, data, old=False, short=False, long_bits=64, killed=False, **features):
        size = 72 if short else 104
        ids, entries = self.lay_out(size)
        start = size + len(ids) + len(entries)
        bitmap = sum(1 << FEATURES[name] for name in features)
        longs = [bitmap >> at & (1 << long_bits) - 1 for at in range(0, 256, long_bits)]
        header = self.magic(old) + self.words(size, self.attr_size + 16, size + len(ids))
        header += self.words(len(entries), start, 0 if killed else len(data), 0, 0)
        header += b"" if short else self.pack("4Q" if long_bits == 64 else "8I", *longs)
        table = bodies = b""
        for name in sorted(features, key=FEATURES.get):
            table += self.words(start + len(data) + 16 * len(features) + len(bodies))
            table += self.words(len(features[name]))
            bodies += features[name]
        return header + ids + entries + data + (b"" if killed else table + bodies)

    def perf_pipe(self, data, old=False, tracing=None, build_ids=b"", **features):
        head = self.magic(old) + self.words(16)
        for event in self.events:
            head += self.record(64, self.attr(event) + self.words(*event.ids))
        for name in sorted(features, key=FEATURES.get):
            head += self.record(80, self.words(FEATURES[name]) + padded(features[name]))
        if tracing:
            head += self.record(66, self.pack("II", len(padded(tracing)), 0)) + padded(tracing)
        return head + build_ids + data

    def operf(self, data, pipe=False, killed=False):
        ids, entries = self.lay_out(56, reverse=True)
        start = 56 + len(ids) + len(entries)
        header = b"OPFILE\0\x7f" + self.words(56, self.attr_size + 16, len(entries))
        if pipe:
            return header + self.words(0xBAD0BAD0, 0, 0xBAD1BAD1) + entries + ids + data
        end = 0 if killed else start + len(data)
        return header + self.words(56 + len(ids), end, start) + ids + entries + data


def records_of(path):
    """The (type, misc, body) of each record in a file-form perf.data from this machine."""
    data = path.read_bytes()
    at, size = struct.unpack_from("=QQ", data, 40)
    records, end = [], at + size
    while at < end:
        kind, misc, size = struct.unpack_from("=IHH", data, at)
        records.append((kind, misc, data[at + 8 : at + size]))
        at += size
    return records


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def akaros_record(kind, payload):
    return varint(kind) + varint(len(payload)) + payload


def akaros_trace(mode, info, time, pid, frames, cpu=0):
    """A pid of None gives the kernel trace of earlier versions."""
    payload = struct.pack("<QQ", info, time) + (b"" if pid is None else struct.pack("<I", pid))
    payload += struct.pack(f"<HH{len(frames)}Q", cpu, len(frames), *frames)
    return akaros_record(mode, payload)


def akaros_mmap(time, pid, start, length, path, offset=0):
    payload = struct.pack("<4QI", time, start, length, offset, pid)
    return akaros_record(3, payload + c_string(path, 1))


def akaros_process(time, pid, path):
    return akaros_record(4, struct.pack("<QI", time, pid) + c_string(path, 1))


CODE_OFFSET = CODE_SIZE = 0x1000


def elf(base, functions, build_id=b"", machine=62, bits=64, order=LITTLE, kind=2):
    """An executable whose code is at `base`; `functions` gives each name's (value, size)."""
    word = "Q" if bits == 64 else "I"
    header_size, segment_size, section_size = (64, 56, 64) if bits == 64 else (52, 32, 40)

    def pack(layout, *values):
        return struct.pack(order + layout.replace("W", word), *values)

    def segment(kind, flags, offset, address, size, align):
        if bits == 64:
            return pack("II6W", kind, flags, offset, address, address, size, size, align)
        return pack("I5WIW", kind, offset, address, address, size, size, flags, align)

    names = b"\0.text\0.note.gnu.build-id\0.symtab\0.strtab\0"
    symbols = bytes(24 if bits == 64 else 16)
    for name, (value, size) in functions.items():
        if bits == 64:
            symbols += pack("IBBHQQ", len(names), 0x12, 0, 1, value, size)
        else:
            symbols += pack("IIIBBH", len(names), value, size, 0x12, 0, 1)
        names += c_string(name, 1)
    note = pack("III", 4, len(build_id), 3) + b"GNU\0" + padded(build_id, 4) if build_id else b""
    note_at, symbols_at = 0x200, CODE_OFFSET + CODE_SIZE
    names_at = symbols_at + len(symbols)
    sections = bytes(section_size)
    for row in (
        (1, 1, 6, base, CODE_OFFSET, CODE_SIZE, 0, 0, 4, 0),
        (7, 7, 2, 0, note_at, len(note), 0, 0, 4, 0),
        (26, 2, 0, 0, symbols_at, len(symbols), 4, 1, bits // 8, 24 if bits == 64 else 16),
        (34, 3, 0, 0, names_at, len(names), 0, 0, 1, 0),
    ):
        sections += pack("II4WII2W", *row)
    image = b"\x7fELF" + bytes([bits // 32, 1 if order == LITTLE else 2, 1]) + bytes(9)
    image += pack("HHI3WI", kind, machine, 1, base, header_size, names_at + len(padded(names)), 0)
    image += pack("6H", header_size, segment_size, 2, section_size, 5, 4)
    image += segment(1, 5, CODE_OFFSET, base, CODE_SIZE, 0x1000)
    image += segment(4, 4, note_at, 0, len(note), 4)
    image = (image.ljust(note_at, b"\0") + note).ljust(symbols_at, b"\0")
    return image + symbols + padded(names) + sections
