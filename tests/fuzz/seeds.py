"""seeds.py FOLDER: furnishes the folder that targets run in, and writes seeds/TARGET/* there."""

import dataclasses
import gzip
import pathlib
import random
import shutil
import struct
import subprocess
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import pprof_file
import foreign
import harness
from foreign import BIG, EXIT, FORK, IN_KERNEL, IN_USER, KERNEL, KERNEL_BASE, LITTLE, USER
from foreign import Event, Writer
from foreign_case import ALPHA, APP_BASE, APP_ID, BETA, MAIN, app_image, host_features
from fuzz import python_seeds

NATIVE = LITTLE if sys.byteorder == "little" else BIG
# As unwind.c maps them.
JIT_BASE, CFI_BASE, NO_CFI_BASE, LIBC_BASE, STACK = 0x8000, 0x10000, 0x20000, 0x100000, 0x7000
# For each CPU: its compiler, the size of a word, and perf's numbers for its fp, sp and pc.
CPUS = {
    "x86_64": (("x86_64-linux-gnu-gcc",), 8, (6, 7, 8)),
    "i686": (("x86_64-linux-gnu-gcc", "-m32"), 4, (6, 7, 8)),
    "aarch64": (("aarch64-linux-gnu-gcc",), 8, (29, 31, 32)),
}
KALLSYMS = f"""{KERNEL_BASE:x} T _text
{KERNEL_BASE:x} T _stext
{KERNEL_BASE + 64:x} t schedule\r
0x{KERNEL_BASE + 64:X} W alias
{KERNEL_BASE + 4096:x} T _etext
{KERNEL_BASE + 8192:x} D data
ffffffffc0000000 t read\t[ext4]
ffffffffc0000100 t write\t[ext4]
ffffffffc0100000 t bpf_prog_1\t[bpf]
""".encode()
JIT_LINES = b"8000 40 py::f:/a.py\n0x8020 0x100 JS:*g a.js:1\r\n8200 10 Interpreter\n8000 8 again\n"
SYS = {
    "bus/event_source/devices/cpu/type": "4",
    "bus/event_source/devices/cpu/format/event": "config:0-7,32-35",
    "bus/event_source/devices/cpu/format/ldlat": "config1:0-15",
    "bus/event_source/devices/cpu/events/loads": "event=0xcd,ldlat=?",
    "bus/event_source/devices/imc_0/type": "20",
    "bus/event_source/devices/imc_0/cpumask": "0,8",
    "bus/event_source/devices/imc_0/events/reads": "config=1",
    "kernel/tracing/events/header_page": "page",
    "kernel/tracing/events/header_event": "event",
    "kernel/tracing/events/sched/switch/id": "300",
    "kernel/tracing/events/sched/switch/format": "ID: 300",
}
EVENTS = (
    "cycles:upp,cpu-clock/freq=99/",
    "{instructions,r1c2:k}:P",
    "L1-dcache-load-misses",
    "cpu/event=0x3c,ldlat=3,name=x,period=100/u",
    "cpu/loads,ldlat=4/,imc_0/reads/",
    "mem:0x404028/8:rw",
    "sched:sw*",
)


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def build_libraries(root):
    """A CPU whose compiler is missing gets a library with symbols and no code."""
    source = harness.TESTS / "workloads" / "frames.c"
    common = ("-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
    no_cfi = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer")
    for cpu, (compiler, _, _) in CPUS.items():
        for name, flags in ((cpu, ("-g",)), (f"{cpu}-no-cfi", no_cfi)):
            if shutil.which(compiler[0]):
                subprocess.run([*compiler, *common, *flags, source, "-o", root / name], check=True)
            else:
                save(root / name, app_image(0))
    with open("/proc/self/maps") as maps:
        libraries = [line.split()[-1] for line in maps if "/libc" in line or "/ld-" in line]
    if libraries:
        shutil.copy(libraries[0], root / "libc")


def machine_state(cpu, seed):
    """Registers and a stack in which most words are return addresses or frame pointers."""
    rng, (_, word, (fp, sp, pc)) = random.Random(seed), CPUS[cpu]
    code = ((CFI_BASE + 0x300, 0x200), (NO_CFI_BASE + 0x300, 0x200), (JIT_BASE, 0x200))
    code += ((LIBC_BASE + 0x26000, 0x100000),)

    def address():
        start, size = rng.choice(code)
        return start + rng.randrange(size)

    registers = [address() for _ in range(33)]
    registers[fp], registers[sp], registers[pc] = STACK + 2 * word, STACK, address()
    words = [address() if i % 2 else STACK + (i + 4) * word for i in range(32)]
    return registers, b"".join(value.to_bytes(word, "little") for value in words)


def unwind_seeds():
    for number, cpu in enumerate(CPUS):
        for seed in range(12):
            registers, stack = machine_state(cpu, seed)
            yield bytes([number]) + struct.pack("=33Q", *registers) + stack


def tasks(w):
    data = w.kernel_mmap()
    data += w.mmap(foreign.NO_PID, 0xFFFFFFFFC0000000, 4096, "/lib/ext4.ko", mode=KERNEL)
    data += w.comm(7, "app", 1, is_exec=True) + w.mmap(7, APP_BASE, 4096, "/app", 2, 4096)
    data += w.mmap(7, JIT_BASE, 4096, "//anon", 2) + w.task(FORK, 8, 7, 3)
    return data + w.task(FORK, 7, 7, 4, tid=9) + w.task(EXIT, 8, 7, 90)


def samples(w, **values):
    chain = (IN_KERNEL, KERNEL_BASE + 70, IN_USER, ALPHA, JIT_BASE + 4, MAIN)
    data = w.sample(7, KERNEL_BASE + 70, 20, KERNEL, callchain=chain, **values)
    return data + w.sample(8, BETA, 10, callchain=(IN_USER, BETA), event=-1, **values)


def stack_copy_event(cpu, **changes):
    fields = ("identifier", "ip", "tid", "time", "callchain", "regs", "stack")
    regs = (1 << 33) - 1 if cpu == "aarch64" else 0xFF0FFF
    return Event(**{"fields": fields, "regs": regs, "stack": 256, "ids": (1,), **changes})


def stack_copies(w, cpu, event=0):
    count = bin(w.events[event].regs).count("1")
    states = (machine_state(cpu, seed) for seed in range(3))
    return b"".join(
        w.sample(7, regs[CPUS[cpu][2][2]], 30 + i, regs=regs[:count], stack=stack, event=event)
        for i, (regs, stack) in enumerate(states)
    )


def perf_seeds():
    for order in (LITTLE, BIG):
        w = Writer(Event(fields=("ip", "tid", "time", "callchain")), order=order)
        data = tasks(w) + w.round() + samples(w) + w.round()
        ids = w.build_id("/app", APP_ID) + w.build_id("/vmlinux", APP_ID, KERNEL, None, False)
        yield w.perf_file(data, build_ids=ids, clock=w.pack("IIQQ", 1, 1, 9, 1), **host_features(w))
        ids = w.build_id("/app", APP_ID, kind=67)
        yield w.perf_pipe(data, build_ids=ids, **host_features(w, 1))
        yield w.perf_file(w.compressed(data, 300, 81), old=True, short=True)
        trace = w.record(71, w.words(8) + bytes(32)) + bytes(8)
        yield w.perf_pipe(w.compressed(data, 300, 83) + trace)

        event = Event(fields=tuple(foreign.FIELDS), ids=(1,), read_format=15, regs=7, stack=16)
        event = dataclasses.replace(event, branch_type=0xA0008, flags=("sample_id_all", "defer"))
        w = Writer(event, dataclasses.replace(event, type=2, config=5, ids=(2,)), order=order)
        values = {"read": (2, 9, 9, 5, 1, 6, 2), "raw": b"abcd", "stack": bytes(8), "aux": bytes(8)}
        values.update(branches=[(ALPHA, BETA, 1)], regs=(1, 2, 3))
        data = tasks(w) + samples(w, **values) + w.mmap2(7, 0x9000, 64, "/app", 5, APP_ID)
        data += w.sample(7, 1, 40, callchain=(foreign.USER_DEFERRED, 3), **values) + w.round()
        data += w.deferred(7, 3, [ALPHA], 41) + w.record(78, w.words(2, 1) + b"renamed\0")
        for kind, body in ((2, w.words(1, 5)), (5, w.words(5, 1, 1)), (13, w.words(2)), (14, b"")):
            data += w.sideband(kind, body, 7, 50)
        data += w.sideband(17, w.pack("QIHH", KERNEL_BASE + 9000, 64, 1, 0) + b"bpf_one\0", 7, 6)
        groups = w.pack("I", 1) + w.string("g", 8) + w.pack("II", 0, 2)
        yield w.perf_file(data, tracing=w.tracing("a", "b", 5), groups=groups)
        named = w.record(65, w.words(5) + b"old:one\0")
        yield w.perf_pipe(named + data, tracing=w.tracing("a", "b", 6))
    for cpu in CPUS:
        w = Writer(stack_copy_event(cpu))
        data = w.mmap(7, CFI_BASE, 4096, f"/{cpu}", 1) + stack_copies(w, cpu)
        recording = bytearray(w.perf_file(data, arch=w.string(cpu, 8)))
        # Asking for large stack copies makes the reader skip their unused parts.
        struct.pack_into("<I", recording, recording.index(w.attr(w.events[0])) + 88, 32768)
        yield bytes(recording)


def operf_seeds():
    for order in (LITTLE, BIG):
        event = Event(type=4, fields=("ip", "tid", "id", "cpu", "callchain"), flags=(), ids=(1, 2))
        w = Writer(event, dataclasses.replace(event, ids=(3,)), order=order, attr_size=96)
        later = w.comm(8, "child", is_exec=True) + w.mmap(8, APP_BASE, 4096, "/other")
        yield w.operf(samples(w) + later + tasks(w) + w.task(FORK, 8, 7, 99) + samples(w))
        yield w.operf(w.task(FORK, 8, 7, 1) + samples(w, tid=9) + tasks(w) + later, pipe=True)


def akaros_seeds():
    data = foreign.akaros_process(1, 7, "/app")
    data += foreign.akaros_mmap(2, 7, APP_BASE, 4096, "/app", 4096)
    data += foreign.akaros_trace(USER, 1, 9, 7, [ALPHA, MAIN])
    data += foreign.akaros_record(9, bytes(130))
    yield data + foreign.akaros_trace(KERNEL, 2, 5, foreign.NO_PID, [KERNEL_BASE + 70])
    yield foreign.akaros_trace(KERNEL, 2, 5, None, [KERNEL_BASE + 70, 1])


def kprof_seeds(root):
    """Blocks without their envelopes, as convert.c takes them."""

    def block(kind, body, flags=0, skipped=0):
        return struct.pack("=BBBH", kind, flags, skipped, len(body)) + body

    def note(kind, time, ip=0, data=b""):
        words = w.words(time, time + 1, 7, 7, 0, STACK, ip, len(data))
        return w.record(0x4B00 + kind, words + foreign.padded(data), 8)

    def describe(index, event):
        body = w.pack("III", index, 0, event.name == "offcpu-time") + event.name.encode() + b"\0"
        return body + w.pack("I", w.attr_size) + w.attr(event) + w.pack("IQ", 1, *event.ids)

    for cpu in CPUS:
        off_cpu = stack_copy_event(cpu, name="offcpu-time", ids=(2,))
        w = Writer(stack_copy_event(cpu), off_cpu, order=NATIVE)
        host = f"arch\0{cpu}\0target\0app\0start_time\0001\0argument\0-g\0".encode()
        start = block(1, host) + block(2, b"".join(describe(*e) for e in enumerate(w.events)))
        start += block(3, tasks(w) + note(2, 5, data=JIT_LINES))
        waits = stack_copies(w, cpu, 1) + w.sideband(14, b"", 7, 40, misc=1 << 13)
        waits += note(3, 45, CFI_BASE + 0x340, machine_state(cpu, 0)[1])
        waits += w.sideband(14, b"", 7, 60)
        steps = b"\0\1f\0a.py\0\7\2\3\0" + bytes([0x80 | STACK & 0x7F, STACK >> 7 & 0x7F])
        waits += note(0x11, 46, ALPHA, steps)
        start += block(4, b"".join(note(0x10, time, ALPHA, steps) for time in range(9, 40, 2)))
        records = stack_copies(w, cpu) + samples(w, stack=b"")
        end = block(5, w.words(50, 70)) + block(6, w.pack("I5Q", 0, 1, 2, 3, 9, 8))
        end += block(7, w.pack("QIIQQ", 99, 1, 0, 5, 6))
        symbol = w.pack("QI", KERNEL_BASE + 64, 64) + b"schedule\0"
        repeats = w.pack("III", len(records), len(records), len(records)) + records
        yield start + block(10, symbol) + block(4, repeats, 4) + block(4, waits, 2) + end
        yield start + block(0, b"noise") + block(4, note(0, 9) + note(1, 11) + records, 0, 1) + end
        for name in (cpu, f"{cpu}-no-cfi"):
            image = (root / name).read_bytes()[:60000]
            embedded = block(3, w.mmap2(7, CFI_BASE, 4096, "/gone", 2))
            embedded += block(8, bytes(16) + w.pack("QQB", len(image), 1, 0))
            embedded += block(9, bytes(16) + w.words(len(image), 0) + image)
            embedded += block(11, w.tracing("a", "b", 5))
            yield start + embedded + block(4, records + waits) + end


def dwarf_seeds(root):
    """Plain, compressed, and with the sections of its own .dwp."""

    def run(*command):
        subprocess.run(command, check=True, cwd=root)

    def build(*flags):
        source = "scopes.cc" if shutil.which("g++") else "folded.c"
        run("gcc", "-O2", "-fPIC", *flags, "-c", harness.TESTS / "workloads" / source, "-o", "dwarf.o")
        run("gcc", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", *flags, "dwarf.o", "-o", "dwarf")

    for flags in (("-gdwarf-5",), ("-gdwarf-3", "-gz")):
        build(*flags)
        yield (root / "dwarf").read_bytes()
    if shutil.which("dwp"):
        build("-gdwarf-4", "-gsplit-dwarf")
        run("dwp", "-o", "package", "dwarf.dwo")
        (root / "dwarf.dwo").unlink()
        for name in ("cu_index", "info.dwo", "abbrev.dwo", "str.dwo", "str_offsets.dwo"):
            run("objcopy", f"--dump-section=.debug_{name}=section", "package", "unused")
            run("objcopy", f"--add-section=.debug_{name}=section", "dwarf")
        yield (root / "dwarf").read_bytes()


def go_seeds(root):
    """With its pointers in place, and with relocations for them."""
    for kind in ("-static", "-shared"):
        source = harness.TESTS / "workloads" / "go_table.S"
        flags = ("-nostdlib", "-s", "-Wl,-e,0,-z,noseparate-code,-z,norelro")
        subprocess.run(["gcc", kind, *flags, source, "-o", root / "go"], check=True)
        yield (root / "go").read_bytes()


def jitdump(padding=0):
    def record(kind, body):
        return struct.pack("=IIQ", kind, 16 + len(body), 1) + body

    rows = ((0x1000, 7, b"a.js"), (0x1009, 8, b"\xff"), (0x100D, 9, b"b.js"))
    lines = b"".join(struct.pack("=QII", at, line, 0) + name + b"\0" for at, line, name in rows)
    eh_frame = bytes.fromhex("1400000000000000017a5200017810011b0c070890010000"
                             "140000001c000000c8ffffff1200000000440e304d0e080000000000")
    data = struct.pack("=6I2Q", 0x4A695444, 1, 40, 62, padding, 7, 0, 0)
    data += record(2, struct.pack("=QQ", 0x1000, len(rows)) + lines)
    data += record(4, struct.pack("=3Q", len(eh_frame), 0, 0) + eh_frame)
    data += record(0, struct.pack("=II4Q", 7, 7, 0x1000, 0x1000, 24, 0) + b"JS:f a.js:1:1\0" + bytes(24))
    return data + record(1, struct.pack("=II5Q", 7, 7, 0x2000, 0x1000, 0x2000, 24, 0))


def hsperfdata():
    def counter(name, value):
        return struct.pack("=3I4xI", 52, 20, 8, 44) + name.ljust(24, b"\0") + value.ljust(8, b"\0")

    head = b"\xca\xfe\xc0\xc0".ljust(24, b"\0") + struct.pack("=II", 32, 2)
    return head + counter(b"sun.rt.other", b"0") + counter(b"sun.rt.jvmCapabilities", b"11")


def pprof_seeds():
    """In three sizes each, as the size picks the options."""
    types = (("cpu-clock", "nanoseconds"), ("offcpu-time", "nanoseconds"))
    stacks = {("main", "a"): (30, 0), ("[truncated]", "a"): (10, 5), ("[no stack]",): (0, 9)}
    message = pprof_file.message
    more = (
        (3, message((1, 1), (2, 4096), (3, 8192), (5, 3), (6, 0))),
        (4, message((1, 9), (2, 1), (3, 4100), (4, message((1, 3))), (4, message((1, 4))))),
        (2, message((1, b"\x09\x04"), (2, b"\x14\x00"), (3, message((1, 4), (3, 7))))),
        (11, message((1, 5), (2, 6))),
        (12, 10),
        (10, 5000),
    )
    for padding in range(3):
        plain = pprof_file.build(types, stacks, *more, (6, "x" * padding))
        yield from (plain, gzip.compress(plain, 0, mtime=0))


def furnish(folder):
    """Returns the seeds' paths by target."""
    root = folder / "root"
    save(root / "app", app_image())
    save(root / "kallsyms", KALLSYMS)
    save(root / "tmp" / "perf-7.map", JIT_LINES)
    for name, text in SYS.items():
        save(folder / "sys" / name, text.encode() + b"\n")
    build_libraries(root)
    seeds = {
        "kprof": kprof_seeds(root),
        "perf": perf_seeds(),
        "operf": operf_seeds(),
        "akaros": akaros_seeds(),
        "pprof": pprof_seeds(),
        "events": (text.encode() for text in EVENTS),
        "kallsyms": [KALLSYMS],
        "jit": [JIT_LINES * 2],
        "python-binary": [python_seeds.binary(root)],
        "python-memory": map(python_seeds.memory, range(9, 13)),
        "go": go_seeds(root),
        "jitdump": [jitdump(), jitdump(0xDEADBEEF)],
        "hsperfdata": [hsperfdata()],
        "unwind": unwind_seeds(),
        "dwarf": dwarf_seeds(root),
        "binary": [(root / (cpu + end)).read_bytes() for cpu in CPUS for end in ("", "-no-cfi")],
    }
    for target, inputs in seeds.items():
        for number, data in enumerate(inputs):
            save(folder / "seeds" / target / str(number), data)
    return {target: sorted((folder / "seeds" / target).iterdir()) for target in seeds}


if __name__ == "__main__":
    furnish(pathlib.Path(sys.argv[1]))
