"""What other kernels, CPUs and versions of perf write and accept, tested on the bytes."""

import base64
import gzip
import json
import re
import struct

import foreign
import foreign_case
import harness
import pprof_file
from foreign import Event, Writer
from foreign_case import ALPHA, APP_BASE, APP_ID, BETA, host_features
from harness import need_tool, workload

ARM_CC = "aarch64-linux-gnu-gcc"
WITH_STACK = ("ip", "tid", "time", "regs", "stack")


class OtherPerfs(foreign_case.Case):
    def test_a_file_has_the_smallest_attrs_that_hold_its_fields(self):
        """perf 5.10's read_attr() refuses more than 120 bytes."""
        branches = Event(fields=("ip", "tid", "time", "branches"), branch_type=8)
        chains = Event(fields=WITH_STACK, regs=0xFF0FFF, stack=8)
        for event, size in ((Event(), 64), (branches, 80), (chains, 112)):
            w = Writer(event, attr_size=136)
            self.read(w.perf_file(w.comm(1, "app")))
            entry_size, attrs = struct.unpack_from("=QQ", self.output(), 16)
            (own_size,) = struct.unpack_from("=I", self.output(), attrs + 4)
            self.assertEqual((entry_size, own_size), (size + 16, size))
            self.assertIn(f"size: {size}", self.perf("evlist", "-v").stdout)

    def test_an_attr_has_no_read_format_that_perf_5_10_lacks(self):
        w = Writer(Event(read_format=0b10011))
        self.read(w.perf_file(w.comm(1, "app")))
        (attrs,) = struct.unpack_from("=Q", self.output(), 24)
        self.assertEqual(struct.unpack_from("=Q", self.output(), attrs + 32), (0b11,))

    def test_a_pipe_has_its_ids_where_older_perfs_look(self):
        """They ignore attr.size there, and start at 120 bytes (5.10) or at 128 (6.1)."""
        fields = ("identifier", "ip", "tid", "time")
        w = Writer(*(Event(f"e{i}", 0, i, fields=fields, ids=(i + 7,)) for i in range(2)))
        self.save(w.perf_file(w.sample(1, ALPHA, 1)))
        data = self.convert("-o", "-", "in.data", text=False).stdout[16:]
        (size,) = struct.unpack_from("=H", data, 6)
        self.assertEqual(struct.unpack("=QQ", data[8 + 120 : size]), (0, 7))

    def test_a_pipe_has_only_features_that_every_perf_knows(self):
        """perf 5.10 knows those below 30, and a later one reads an end marker as a feature."""
        w = Writer()
        self.save(w.perf_file(w.sample(1, ALPHA), **host_features(w)))
        data, features = self.convert("-o", "-", "in.data", text=False).stdout[16:], []
        while data:
            kind, _, size = struct.unpack_from("=IHH", data)
            features += struct.unpack_from("=Q", data, 8) if kind == 80 else ()
            data = data[size:]
        self.assertIn(foreign.FEATURES["hostname"], features)
        self.assertLess(max(features), 30)

    def test_the_features_of_perf_7_draw_no_note(self):
        w = Writer()
        newer = {"cpu_domains": bytes(8), "machine": bytes(8), "cache_line": w.pack("I", 64)}
        for form in (w.perf_file, w.perf_pipe):
            self.assertNotIn("unknown", str(self.read(form(w.round(), **newer))["notes"]))
            report = self.read(form(w.round(), future=bytes(8), **newer))
            self.assertIn("1 unknown header feature", str(report["notes"]))

    def test_the_parts_of_a_threads_directory_are_merged_by_time(self):
        w = Writer()
        parts = (w.sample(1, ALPHA, 5), b"", self.map_app(w, 1, time=2) + w.sample(1, BETA, 3))
        for pack in (lambda data: data, lambda data: data and w.compressed(data)):
            self.save(w.perf_file(w.comm(1, "app") + w.round(), directory=w.words(1)), "all/data")
            for number, part in enumerate(parts):
                self.save(pack(part), f"all/data.{number}")
            self.assertEqual(harness.symbols(self.report("-l", "all")), {"alpha": 1, "beta": 1})

    def test_all_kinds_of_core_are_drawn(self):
        names = ("cpu_core/cycles/", "cpu_atom/cycles/", "cpu_atom/instructions/")
        fields = ("identifier", "ip", "tid", "time")
        w = Writer(*(Event(n, 0, i, fields=fields, ids=(i + 1,)) for i, n in enumerate(names)))
        data = w.comm(1, "app") + self.map_app(w, 1)
        data += b"".join(w.sample(1, ip, 1, event=i) for i, ip in enumerate((ALPHA, BETA, BETA)))
        self.save(w.perf_file(data, events=w.event_names()))
        self.assertEqual(self.folded("in.data"), {("app", "alpha"): 1, ("app", "beta"): 1})
        self.assertEqual(self.folded("in.data", "--event", names[0]), {("app", "alpha"): 1})
        self.convert("--flamegraph", "out.svg", "in.data")
        both = " + ".join(names[:2])
        self.assertIn(both, (self.dir / "out.svg").read_text())
        self.convert("--flamegraph", "out.svg", "--event", names[1], "in.data")
        self.assertNotIn(names[0], (self.dir / "out.svg").read_text())

        self.convert("--pprof", "out.pb.gz", "--firefox", "out.json", "in.data")
        profile = pprof_file.Profile((self.dir / "out.pb.gz").read_bytes())
        self.assertEqual([name for name, _ in profile.types], [both, names[2]])
        alone = self.convert("--pprof", "-", "--event", names[0], "in.data", text=False).stdout
        self.assertEqual(profile.total, 2 * pprof_file.Profile(alone).total)
        threads = json.loads((self.dir / "out.json").read_text())["threads"]
        tracks = [(thread["name"], thread["samples"]["length"]) for thread in threads]
        self.assertEqual(tracks, [("app", 2), (f"app ({names[2]})", 1)])

        one = Writer(Event(names[1], 0, 1, fields=fields, ids=(1,)))
        data = one.comm(1, "app") + self.map_app(one, 1) + one.sample(1, BETA, 1)
        self.save(one.perf_file(data, events=one.event_names()), "atom.data")
        for base, base_tracks in (("in.data", [(0, 2), (2, 1)]), ("atom.data", [(0, 1)])):
            self.convert("--html", "out.html", "--flamegraph", "out.svg", "--diff", base, "in.data")
            self.assertIn(both, (self.dir / "out.svg").read_text())
            packed = re.search(r'id="data"[^>]*>([^<]*)', (self.dir / "out.html").read_text())[1]
            text = gzip.decompress(base64.b64decode(packed)).decode(errors="replace")
            page = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
            self.assertEqual([event["name"] for event in page["events"]], [both, names[2]])
            tracks = [(track["event"], track["count"]) for track in page["tracks"]]
            self.assertEqual(tracks, [(0, 2), (2, 1), *base_tracks])


class OtherKernels(foreign_case.Case):
    def test_a_build_id_flag_that_was_meant_for_another_profiler(self):
        def names(writer, build_id):
            path = str(self.save(foreign_case.app_image(), "app"))
            start = APP_BASE - foreign.CODE_OFFSET
            record = bytearray(writer.mmap2(1, start, 0x2000, path, build_id=build_id))
            if not build_id:
                struct.pack_into("=Q", record, 48, (self.dir / "app").stat().st_ino)
            record[5] |= 0x40
            data = writer.perf_file(bytes(record) + writer.sample(1, ALPHA, 1))
            return list(harness.symbols(self.read(data)))

        self.assertEqual(names(Writer(), b""), ["alpha"])
        self.assertEqual(names(Writer(), APP_ID), ["alpha"])
        self.assertEqual(names(Writer(), APP_ID[::-1]), ["[unknown]"])
        asking = Writer(Event(flags=("sample_id_all", "build_id")))
        self.assertEqual(names(asking, b""), ["[unknown]"])

    def test_our_abi_is_that_of_this_machines_headers(self):
        need_tool("gcc")
        ours = harness.TESTS.parent / "libutil/perf/kernel_abi.h"
        theirs = "#include <linux/perf_event.h>\n"
        known = self.run_command("gcc", "-E", "-dD", "-", input=theirs).stdout
        words = set(re.findall(r"\w+", known))
        text = re.sub(r"/\*.*?\*/", "", ours.read_text(), flags=re.S)
        lines = [f'printf("{n} %llx\\n", (long long){n});' for n in re.findall(r"\bPERF_\w+", text)
                 if n in words]  # fmt: skip
        attr = re.search(r"struct perf_event_attr {(.*?)\n};", text, re.S)[1]
        lines += [f'show("{n}", (struct perf_event_attr){{ .{n} = 1 }});'
                  for n in re.findall(r"(\w+)(?: : \d+|;)", attr) if n in words]  # fmt: skip
        lines.append('printf("%zu", offsetof(struct perf_event_mmap_page, data_tail));')
        body = """#include <stddef.h>\n#include <stdio.h>
            static void show(const char *name, struct perf_event_attr attr) {
                const unsigned char *bytes = (unsigned char *)&attr;
                for (size_t i = 0; i < sizeof(attr); i++)
                    if (bytes[i]) printf("%s %zu %x\\n", name, i, bytes[i]);
            }
            int main(void) {""" + "\n".join(lines) + "}"
        printed = []
        for header in (f'#include "{ours}"\n', theirs):
            self.run_command("gcc", "-x", "c", "-", "-o", "abi", input=header + body)
            printed.append(self.run_command("./abi").stdout.splitlines())
        self.assertGreater(len(printed[0]), 100)
        self.assertEqual(*printed)


class Pmu(foreign_case.Case):
    def test_skid_is_explained_where_lines_are_shown(self):
        lines = ["--lines"]
        for precise, flags, is_said in ((0, lines, True), (0, [], False), (2, lines, False)):
            w = Writer(Event("cycles", type=0, precise=precise))
            report = self.read(w.perf_file(self.map_app(w, 1) + w.sample(1, ALPHA, 1)), *flags)
            self.assertEqual("(skid)" in str(report["notes"]), is_said)

    def test_a_precise_address_gets_no_false_caller(self):
        need_tool("aarch64-linux-gnu-objdump")
        program = workload("stacks.c", "-static", cc=ARM_CC)
        listing = self.run_command("aarch64-linux-gnu-objdump", "-d", program).stdout

        def address(function, instruction):
            body = re.search(rf"<{function}>:\n((?:.+\n)+)", listing)[1]
            return int(re.search(rf"(\w+):.*\t{instruction}", body)[1], 16)

        def stack(ip, pc, link, frame=b""):
            event = Event("cycles", 0, fields=WITH_STACK, precise=2, regs=2**33 - 1, stack=64)
            w, registers = Writer(event), [0] * 30 + [link, 0x7FF00000, pc]
            sample = w.sample(7, ip, 1, regs=registers, stack=frame)
            self.save(w.perf_file(sample, arch=w.string("aarch64")))
            (frames,) = self.folded("in.data", "--elf", program)
            return frames[2:]

        in_plain, in_middle = address("plain", "bl"), address("middle", "bl")
        just_called = (address("middle", "st"), in_plain + 4)
        just_returned = (in_middle + 4, in_middle + 4, struct.pack("<Q", in_plain + 4) * 2)
        self.assertEqual(stack(in_plain, *just_called), ("plain",))
        self.assertEqual(stack(in_middle, *just_returned), ("plain", "middle"))
        self.assertEqual(stack(address("leaf", "ret"), *just_returned), ("plain", "middle", "leaf"))
        self.assertEqual(stack(address("tiny", "ret"), *just_returned), ("tiny",))
        self.assertIn("precise address", str(self.report("in.data", "--elf", program)["notes"]))


class Arm64(foreign_case.Case):
    def test_signatures_above_each_address_size(self):
        need_tool("aarch64-linux-gnu-nm")
        program = workload("stacks.c", "-static", cc=ARM_CC)
        listing = self.run_command("aarch64-linux-gnu-nm", program).stdout
        rows = re.findall(r"(\w+) T (\w+)", listing)
        at = {name: int(address, 16) for address, name in rows}
        w = Writer(Event(fields=WITH_STACK, regs=2**33 - 1, stack=64))
        for bits in (39, 42, 47, 48, 52):
            signature = 2**55 - 2**bits
            registers = [0] * 30 + [at["plain"] + 12 | signature, 2**bits - 4096, at["middle"]]
            sample = w.sample(7, at["middle"], 1, regs=registers, stack=b"")
            self.save(w.perf_file(sample, arch=w.string("aarch64")))
            (frames,) = self.folded("in.data", "--elf", program)
            self.assertEqual(frames[-2:], ("plain", "middle"), bits)

    def test_each_instruction_of_plt_stubs_of_each_form(self):
        need_tool("aarch64-linux-gnu-objdump")
        bti, pac = "-Wl,-z,force-bti", "-Wl,-z,pac-plt"
        for flags in ((), (bti,), (pac,), (bti, pac)):
            program = workload("stacks.c", "-no-pie", *flags, cc=ARM_CC)
            listing = self.run_command("aarch64-linux-gnu-objdump", "-dj.plt", program).stdout
            stubs = dict(re.findall(r"<(\w+@plt)>:\n((?:.+\n)+)", listing))
            w = Writer()
            addresses = re.findall(r"^ +(\w+):", "".join(stubs.values()), re.M)
            samples = b"".join(w.sample(7, int(address, 16), 1) for address in addresses)
            found = harness.symbols(self.read(w.perf_file(samples), "--elf", program))
            self.assertEqual(found, dict.fromkeys(stubs, 6 if flags else 4))
