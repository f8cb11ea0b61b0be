"""perf.data in the forms for which no real file is at hand."""

import dataclasses
import itertools
import struct

import foreign
import foreign_case
import harness
from foreign import BIG, IN_KERNEL, IN_USER, KERNEL, KERNEL_BASE, LITTLE, USER_DEFERRED
from foreign import Event, Writer
from foreign_case import ALPHA, APP_BASE, APP_ID, BETA, MAIN, host_features, samples_by_binary


class Forms(foreign_case.Case):
    def profile(self, w):
        data = w.comm(7, "app", 1) + self.map_app(w, 7, 2)
        return data + b"".join(w.sample(7, (ALPHA, ALPHA, BETA)[i % 3], 10 + i) for i in range(90))

    def check(self, report):
        self.assertEqual(harness.symbols(report, "app"), {"alpha": 60, "beta": 30})
        self.assertEqual(report["events"][0]["name"], "cpu-clock")
        self.assertEqual(report["events"][0]["period"], 90000)

    def test_every_magic_order_form_and_attr_size_gives_one_output(self):
        outputs = set()
        for order, old, size in itertools.product((LITTLE, BIG), (False, True), (64, 80, 136, 256)):
            w = Writer(order=order, attr_size=size)
            forms = (w.perf_file, w.perf_pipe, lambda data, old: w.perf_file(data, old, short=True))
            for number, form in enumerate(forms):
                with self.subTest(order=order, old=old, size=size, form=number):
                    self.check(self.read(form(self.profile(w), old=old)))
                    outputs.add(self.output())
        self.assertEqual(len(outputs), 1)
        self.assertEqual(self.perf_counts(), {("cpu-clock", str(self.dir / "app")): (90, 90000)})

    def test_compressed_records_may_span_their_pieces(self):
        for order, kind, piece in itertools.product((LITTLE, BIG), (81, 83), (3, 50, 9000)):
            with self.subTest(order=order, kind=kind, piece=piece):
                w = Writer(order=order)
                data = w.compressed(self.profile(w), piece, kind) + w.round()
                self.check(self.read(w.perf_file(data, compressed=w.pack("5I", 0, 1, 1, 1, 9999))))
        self.assertNotIn("compressed :", self.perf("report", "--header-only").stdout)

    def test_large_stack_copies_may_compress_better_than_the_usual_limit(self):
        w = Writer(Event(fields=("ip", "tid", "stack"), stack=65000))
        sample = w.sample(7, ALPHA, stack=b"")

        def block(kind, body, size=None):
            return ((size or len(body)) << 3 | kind << 1).to_bytes(3, "little") + body

        first = block(0, sample[:32]) + block(1, b"\xee", 65000) + block(0, sample[-8:])
        # One sequence: no literals, and a match of one sample's length at that distance.
        bits = 1 << 30 | (len(sample) + 3 - 2**15) << 15 | len(sample) - 32771
        again = block(2, bytes([0, 1, 0x54, 0, 15, 51]) + bits.to_bytes(4, "little"))
        data = w.perf_file(w.zstd_records([first, again * 5000]))
        self.assertEqual(self.read(data, "--no-perf-data")["events"][0]["samples"], 5001)

    def test_every_field_and_record_is_swapped(self):
        def recording(order):
            event = Event(fields=tuple(foreign.FIELDS), precise=1, ids=(11, 12), read_format=7)
            event = dataclasses.replace(event, branch_type=1 << 17 | 8, regs=0b111, stack=32)
            second = Event("page-faults", config=2, fields=("identifier", "ip", "tid"), ids=(13,))
            w = Writer(event, second, order=order)
            data = w.comm(7, "app", 1, tid=8) + w.mmap2(7, APP_BASE, 4096, "/a", 2)
            data += w.mmap2(7, 0x9000, 4096, "/b", 3, APP_ID) + w.task(foreign.FORK, 9, 7, 4)
            for kind, body in {
                2: w.words(11, 5), 5: w.words(5, 11, 11), 6: w.words(6, 11, 11),
                8: w.pack("II4Q", 7, 8, 1, 2, 3, 11), 11: w.words(1, 2, 0), 12: w.pack("II", 7, 8),
                13: w.words(2), 14: b"", 15: w.pack("II", 1, 2), 16: w.pack("II3Q", 7, 8, 1, 2, 3),
                17: w.pack("QIHH", KERNEL_BASE, 64, 1, 0) + foreign.c_string("bpf_prog_x"),
                18: w.pack("HHI8s", 2, 0, 77, b"12345678"), 19: w.words(3) + foreign.c_string("/g"),
                20: w.pack("QHH4s", KERNEL_BASE, 2, 2, b"abcd"), 21: w.words(0x1234),
            }.items():  # fmt: skip
                data += w.sideband(kind, body, 7, 5, cpu=1)
            numbers = {name: 0x0102 + i for i, name in enumerate(tuple(foreign.FIELDS)[15:23])}
            del numbers["intr_regs"]
            data += w.sample(
                7, ALPHA, 20, tid=8, cpu=1, addr=0x1122, read=(50, 2, 3, 11), raw=b"raw bytes...",
                callchain=(IN_USER, ALPHA, MAIN), branches=[(ALPHA, BETA, 0x123)], regs=(1, 2, 3),
                stack=b"stack bytes.....", intr_regs=(4, 5, 6), aux=b"aux data", **numbers,
            )  # fmt: skip
            data += w.sample(9, BETA, event=1) + w.task(foreign.EXIT, 9, 7, 30)
            return w.perf_file(data, events=w.event_names())

        little = self.read(recording(LITTLE))
        written = self.output()
        self.assertEqual([event["samples"] for event in little["events"]], [1, 1])
        self.assertEqual(self.read(recording(BIG)), little)
        self.assertEqual(self.output(), written)
        self.assertIn("precise_ip: 1", self.perf("evlist", "-v").stdout)
        self.assertIn("291 cycles M", self.perf("report", "-D").stdout)

    def test_features_are_the_inputs_in_any_order_and_padding(self):
        outputs = set()
        for order, bits, step in itertools.product((LITTLE, BIG), (32, 64), (1, 64)):
            w = Writer(order=order)
            features = {**host_features(w, step), "cpu_name": b"", "future": b"new"}
            self.check(self.read(w.perf_file(self.profile(w), long_bits=bits, **features)))
            outputs.add(self.output())
            self.check(self.read(w.perf_pipe(self.profile(w), **features)))
            outputs.add(self.output())
        self.assertEqual(len(outputs), 1)
        header = self.perf("report", "--header-only", "-I").stdout
        for line in (
            "hostname : faraway", "os release : 2.6.99", "nrcpus online : 1", "nrcpus avail : 2",
            "total memory : 123456 kB", "cmdline : perf record -- app x", "CPU 1: Core ID 6",
            "node0 meminfo  : total = 1000 kB, free = 500 kB", "cpu = 4", "L1 Data", "branches=32",
        ):  # fmt: skip
            self.assertIn(line, header)
        self.assertNotIn("cpudesc", header)

    def test_unknown_records_and_trace_data_are_stepped_over(self):
        w = Writer()
        trace = w.record(71, w.words(4000, 0, 0) + bytes(16)) + w.sample(7, MAIN, 5) * 125
        data = w.record(40, bytes(16)) + trace + self.profile(w) + w.record(99, b"odd")
        for recording in (w.perf_file(data, auxtrace=w.words(0)), w.perf_pipe(data)):
            self.check(self.read(recording))
            self.assertEqual(len(self.perf_lines("ip")), 90)
        self.assertIn("hardware trace", self.convert("in.data").stderr)

    def test_the_attr_entries_of_akaros_perfconv(self):
        fields = ("identifier", "ip", "tid", "time")
        w = Writer(*(Event(config=i, fields=fields, ids=(i + 1,)) for i in range(5)), attr_size=64)
        data = bytearray(w.perf_file(b"".join(w.sample(7, ALPHA, 1, event=i) for i in range(5))))
        struct.pack_into("<Q", data, 16, 64)
        self.assertEqual([event["samples"] for event in self.read(data)["events"]], [1] * 5)


class Meaning(foreign_case.Case):
    def test_events_are_named_from_their_attrs(self):
        names = {
            "cycles": Event(type=0),
            "branches:upp": Event(type=0, config=4, flags=("exclude_kernel",), precise=2),
            "page-faults:k": Event(config=2, flags=("exclude_user",)),
            "dTLB-store-misses": Event(type=3, config=3 | 1 << 8 | 1 << 16),
            "raw 0x1c2": Event(type=4, config=0x1C2),
        }
        for name, event in names.items():
            w = Writer(event, order=BIG)
            self.assertEqual(self.read(w.perf_file(w.sample(7, 1, 1)))["events"][0]["name"], name)

    def test_tracepoints_are_named_by_their_formats_and_need_none(self):
        for order in (LITTLE, BIG):
            w = Writer(Event(type=2, config=321, fields=("ip", "tid", "time", "raw")), order=order)
            data = w.sample(7, 1, 1, raw=w.pack("HH", 321, 0))
            tracing = w.tracing("net", "hit", 321)
            for form in (w.perf_file, w.perf_pipe):
                report = self.read(form(data, tracing=tracing))
                self.assertEqual(report["events"][0]["name"], "net:hit")
                self.assertEqual(self.perf_lines("event"), [["net:hit:"]])
            self.read(w.perf_file(data, killed=True), status=3)
            self.assertEqual(self.perf_lines("event"), [["tracepoint", "321:"]])

    def test_build_id_tables_of_every_age_guard_the_names(self):
        app, other = str(self.dir / "app"), bytes(range(2, 22))
        for order, (form, options) in itertools.product(
            (LITTLE, BIG),
            [("sized", {}), ("unsized", {"sized": False}), ("2010", {"sized": False, "pid": None})],
        ):
            w = Writer(order=order)
            data = self.map_app(w, 7, 1) + w.sample(7, ALPHA, 2)
            for listed, name in ((APP_ID, "alpha"), (other, "[unknown]")):
                with self.subTest(order=order, form=form, name=name):
                    table = w.build_id("[kernel.kallsyms]", other, KERNEL, **options)
                    table += w.build_id(app, listed, **options)
                    table += w.build_id(app, b"guest" * 4, foreign.GUEST_USER, 99)
                    report = self.read(w.perf_file(data, build_ids=table))
                    self.assertEqual(harness.symbols(report), {name: 1})
                    self.assertEqual(harness.binaries(report)["app"]["build_id"], listed.hex())

    def test_a_short_build_id_is_found_in_a_pipe(self):
        w, short = Writer(), b"12345678"
        data = self.map_app(w, 7, 1, build_id=short) + w.sample(7, ALPHA, 2)
        listed = w.build_id(str(self.dir / "app"), short, sized=False, kind=67)
        report = self.read(w.perf_pipe(data, build_ids=listed))
        self.assertEqual(harness.symbols(report), {"alpha": 1})
        self.assertEqual(harness.binaries(report)["app"]["build_id"], short.hex())

    def test_a_guest_never_takes_the_hosts_names(self):
        w = Writer()
        self.save(f"{KERNEL_BASE:x} T _text\n{KERNEL_BASE + 64:x} T host_only\n"
                  f"{KERNEL_BASE + 4096:x} T _etext\n".encode(), "kallsyms")  # fmt: skip
        data = w.kernel_mmap()
        data += self.map_app(w, 7, 1) + w.sample(7, ALPHA, 2, foreign.GUEST_USER)
        data += w.sample(7, KERNEL_BASE + 70, 3, foreign.GUEST_KERNEL)
        data += w.sample(7, KERNEL_BASE + 70, 4, KERNEL)
        report = self.read(w.perf_file(data), "--kallsyms", "kallsyms")
        self.assertEqual(harness.symbols(report), {"[unknown]": 2, "host_only": 1})

    def test_a_guests_exec_leaves_the_hosts_process_alone(self):
        w = Writer()
        exec_in_guest = 1 << 13 | foreign.GUEST_USER
        data = w.comm(7, "app", 1) + self.map_app(w, 7, 2)
        data += w.sideband(foreign.COMM, w.pack("II8s", 7, 7, b"guest"), 7, 3, exec_in_guest)
        stacks = self.folded(self.save(w.perf_file(data + w.sample(7, ALPHA, 4))))
        self.assertEqual(list(stacks), [("app", "alpha")])

    def test_the_mapping_that_marks_a_timeout_covers_nothing(self):
        w, start = Writer(), 0x7000
        data = w.mmap(7, start, 4096, "/lib")
        data += w.mmap(7, start, 2**64 + 4096 - start, "/lib", mode=foreign.USER | 1 << 12)
        report = self.read(w.perf_file(data + w.sample(7, start, 1) + w.sample(7, 0x99000, 2)))
        self.assertEqual(samples_by_binary(report), {"lib": 1, "[unknown]": 1})
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts())

    def test_the_kernels_mapping_does_not_cover_modules_however_often_it_comes(self):
        w = Writer()
        module = w.mmap(foreign.NO_PID, KERNEL_BASE + 64, 64, "/lib/snd-pcm.ko", mode=KERNEL)
        data = module + w.kernel_mmap() * 40
        data += w.sample(7, KERNEL_BASE, 1, KERNEL) + w.sample(7, KERNEL_BASE + 70, 2, KERNEL)
        counts = samples_by_binary(self.read(w.perf_file(data)))
        self.assertEqual(counts, {"[kernel.kallsyms]": 1, "[snd_pcm]": 1})

    def test_a_groups_read_values_count_as_perf_counts_them(self):
        fields = ("ip", "tid", "time", "id", "read")
        leader = Event(fields=fields, ids=(1,), read_format=12)
        member = Event("page-faults", config=2, period=0, fields=fields, ids=(2,), read_format=12)
        w = Writer(leader, member)
        data = self.map_app(w, 7, 1)
        for time, (clock, faults) in enumerate([(1000, 3), (2100, 3), (3000, 10)], 2):
            data += w.sample(7, ALPHA, time, read=(2, clock, 1, faults, 2))
        groups = w.pack("I", 1) + w.string("{anon_group}") + w.pack("II", 0, 2)
        report = self.read(w.perf_file(data, events=w.event_names(), groups=groups))
        app = str(self.dir / "app")
        expected = {("cpu-clock", app): (3, 3000), ("page-faults", app): (2, 10)}
        self.assertEqual(harness.counts_by_binary(report), expected)
        self.assertEqual(self.perf_counts(), expected)
        self.assertIn("{cpu-clock,page-faults}", self.perf("evlist", "-g").stdout)

        self.report("in.data", "--time", "2ns,")
        self.assertEqual(
            self.perf_counts(), {("cpu-clock", app): (1, 900), ("page-faults", app): (1, 7)}
        )

    def test_a_frequency_without_periods_counts_as_perf_counts_it(self):
        w = Writer(Event(period=4000, flags=("freq", "sample_id_all", "exclude_guest")))
        report = self.read(w.perf_file(self.map_app(w, 7, 1) + w.sample(7, ALPHA, 2) * 3))
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts("in.data"))
        self.assertEqual(self.perf_counts(), self.perf_counts("in.data"))

    def test_records_are_resolved_in_time_order_across_a_round(self):
        w = Writer()
        data = w.sample(7, 0x1000, 20) + w.sample(7, 0x1000, 40) + w.round()
        data += w.mmap(7, 0x1000, 64, "/first", 10) + w.mmap(7, 0x1000, 64, "/second", 30)
        data += w.round() + w.sample(7, 0x1000, 50) + w.round()
        self.assertEqual(samples_by_binary(self.read(w.perf_file(data))), {"first": 1, "second": 2})

    def test_an_overwritten_ring_explains_samples_of_earlier_rounds(self):
        fields = ("ip", "tid", "time", "id")
        ring = Event(fields=fields, ids=(1,), flags=("sample_id_all", "write_backward"))
        w = Writer(ring, Event(config=2, fields=fields, ids=(2,)))
        data = b"".join(w.sample(7, 0x1000, time, event=1) + w.round() for time in range(20, 25))
        data += w.sample(7, 0x1000, 30) + w.mmap(7, 0x1000, 64, "/first", 10) + w.round()
        self.assertEqual(samples_by_binary(self.read(w.perf_file(data)), 1), {"first": 5})

    def test_waits_count_as_perf_counts_them_and_end_with_the_run(self):
        head, chain = ("identifier", "ip", "tid", "time", "period"), (IN_USER, BETA, MAIN)
        for order, is_packed in itertools.product((LITTLE, BIG), (False, True)):
            fields = (*head, "raw" if is_packed else "callchain", "cgroup")
            waits = Event("offcpu-time", config=10, period=1, fields=fields, ids=(2,))
            w = Writer(Event(fields=head, ids=(1,)), waits, order=order)

            def wait(time, length):
                if not is_packed:
                    return w.sample(7, BETA, time, event=1, period=length, callchain=chain)
                raw = w.pack("II", 7, 7) + w.words(length, len(chain), *chain, 5) + bytes(4)
                return w.sample(99, KERNEL_BASE, time, KERNEL, event=1, raw=raw)

            data = w.comm(7, "app", 1) + self.map_app(w, 7, 2) + w.sample(7, ALPHA, 1000)
            data += wait(2000, 300) + w.sample(7, ALPHA, 5000) + w.round() + wait(2**64 - 2**32, 40)
            with self.subTest(order=order, is_packed=is_packed):
                report = self.read(w.perf_file(data, events=w.event_names()))
                counts = harness.counts_by_binary(report)
                self.assertEqual(counts["offcpu-time", str(self.dir / "app")], (2, 340))
                self.assertEqual(self.perf_counts(), counts)
                self.assertEqual(self.perf_lines("time", "--ns")[-1], ["0.000005000:"])
                stacks = self.folded("in.data", "--event", "offcpu-time")
                self.assertEqual([(s[0], *s[-2:]) for s in stacks], [("app", "main", "beta")])

    def test_counters_in_a_pipe_get_the_ids_that_perf_needs(self):
        w = Writer(*(Event(config=i, period=0, fields=(), flags=(), ids=(i,)) for i in (1, 2)))
        self.read(w.perf_pipe(b""))
        self.assertEqual(len(self.perf("evlist").stdout.split()), 2)

    def test_a_pipe_keeps_the_ids_that_a_groups_values_name(self):
        options = {"fields": ("ip", "tid", "time", "id", "read"), "read_format": 12}
        leader = Event(ids=tuple(range(1, 3001)), **options)
        member = Event("page-faults", config=2, period=0, ids=tuple(range(3001, 6001)), **options)
        w = Writer(leader, member)
        data = self.map_app(w, 7, 1) + w.sample(7, ALPHA, 2, read=(2, 1000, 3000, 5, 6000))
        self.save(w.perf_file(data, events=w.event_names()))
        piped = self.save(self.convert("-o", "-", "in.data", text=False).stdout, "piped")
        app = str(self.dir / "app")
        expected = {("cpu-clock", app): (1, 1000), ("page-faults", app): (1, 5)}
        self.assertEqual(harness.counts_by_binary(self.report(piped)), expected)

    def test_a_split_by_what_the_samples_lack_says_so(self):
        w = Writer(Event(fields=("ip", "tid"), flags=()))
        self.save(w.perf_file(self.map_app(w, 7) + w.sample(7, ALPHA)))
        for by, lacking in (("time", "no time"), ("cpu", "no CPU")):
            self.assertIn(lacking, " ".join(self.report("--by", by, "in.data")["notes"]))
        self.assertNotIn("--by", " ".join(self.report("--by", "pid", "in.data")["notes"]))

    def test_injected_code_needs_no_advice_on_perf_maps(self):
        w = Writer()
        data = self.map_app(w, 7, 1, "python3") + w.sample(7, ALPHA, 3)
        injected = w.mmap(7, 0x1000, 64, "/jitted-7-1.so", 2)
        for extra, is_advised in ((b"", True), (injected, False)):
            notes = " ".join(self.read(w.perf_file(extra + data))["notes"])
            self.assertEqual("To name Python functions" in notes, is_advised)

    def test_the_registers_tell_the_cpu_of_a_file_without_features(self):
        masks = {0xFF0FFF: "x86_64", 0x1FFFFFFFF: "aarch64", 0x4001FFFFFFFF: "aarch64"}
        for mask, arch in masks.items():
            w = Writer(Event(fields=("ip", "tid", "regs"), regs=mask))
            self.read(w.perf_file(w.sample(7, ALPHA), killed=True), status=3)
            self.assertIn(f"arch : {arch}", self.perf("report", "--header-only").stdout)

    def test_untimed_mappings_keep_their_place_among_samples(self):
        w = Writer(Event(flags=("exclude_guest",)))
        data = w.mmap(7, 0x1000, 64, "/first") + w.sample(7, 0x1000, 20)
        data += w.mmap(7, 0x1000, 64, "/second") + w.sample(7, 0x1000, 10) * 2
        self.assertEqual(samples_by_binary(self.read(w.perf_file(data))), {"first": 1, "second": 2})
        self.assertEqual(self.perf_counts(), self.perf_counts("in.data"))

    def test_deferred_user_frames_join_their_samples(self):
        event = Event(fields=("ip", "tid", "time", "callchain"), flags=("sample_id_all", "defer"))
        for order in (LITTLE, BIG):
            w = Writer(event, order=order, attr_size=144)

            def sample(time, cookie):
                chain = (IN_KERNEL, KERNEL_BASE, USER_DEFERRED, cookie)
                return w.sample(7, KERNEL_BASE, time, KERNEL, callchain=chain)

            data = w.comm(7, "app", 1) + self.map_app(w, 7, 2) + sample(10, 1) + sample(11, 1)
            data += w.deferred(8, 9, [MAIN], 12) + w.round() * 3
            data += w.deferred(7, 1, [ALPHA, MAIN], 13)
            data += w.deferred(7, 2, [BETA, MAIN], 21) + w.round() + sample(20, 2) + sample(30, 3)
            self.read(w.perf_file(data))
            frames = [int(line[0], 16) for line in self.perf_lines("ip")]
            in_app = [address & 0xFFF for address in frames if address != KERNEL_BASE]
            self.assertEqual(frames.count(KERNEL_BASE), 4)
            self.assertEqual(in_app, [a & 0xFFF for a in (ALPHA, MAIN, ALPHA, MAIN, BETA, MAIN)])

    def test_branch_counters_are_taken_out(self):
        outputs = set()
        for order, branch_type in itertools.product((LITTLE, BIG), (8, 8 | 1 << 19)):
            fields = ("ip", "tid", "time", "branches", "weight")
            w = Writer(Event(fields=fields, branch_type=branch_type), order=order, attr_size=136)
            branches = [(ALPHA, BETA, 5), (BETA, MAIN, 6)]
            self.read(w.perf_file(w.sample(7, ALPHA, 1, branches=branches, weight=77)))
            outputs.add(self.output())
        self.assertEqual(len(outputs), 1)
        self.assertEqual(self.perf_lines("weight"), [["77"]])

    def test_skipping_the_unused_part_of_stack_copies_changes_nothing(self):
        fields = ("ip", "tid", "time", "callchain", "regs", "stack", "weight")
        w = Writer(Event(fields=fields, regs=0xFF0FFF, stack=32768))
        data = self.map_app(w, 7, 1)
        for i, used in enumerate((0, 8, 13, 4096, 32768) * 8):
            chain = (IN_KERNEL, *[KERNEL_BASE] * (i * 8))
            user = {"regs": (*range(7), 0x7000, ALPHA, *range(11)), "stack": bytes(used)}
            data += w.sample(7, ALPHA, 2 + i, callchain=chain, weight=i, **user)
            data += w.round() * (i % 2)
        report = self.read(w.perf_file(data))
        written = self.output()
        self.assertEqual(harness.symbols(report), {"alpha": 40})
        self.assertEqual(self.read(w.perf_pipe(data)), report)
        self.assertEqual(self.output(), written)

    def test_periods_too_large_to_add_up_stop_at_the_largest(self):
        w = Writer(Event(period=2**63 + 1))
        data = self.map_app(w, 7, 1) + w.sample(7, ALPHA, 2) + w.sample(7, BETA, 3)
        report = self.read(w.perf_file(data), "--flamegraph", "graph.svg")
        self.assertEqual(report["events"][0]["period"], 2**64 - 1)


class Damage(foreign_case.Case):
    def samples(self, data):
        report = self.read(data, status=3)
        self.assertFalse(report["complete"])
        return sum(event["samples"] for event in report["events"])

    def test_a_killed_recorders_file_is_repaired(self):
        w = Writer()
        data = self.map_app(w, 7, 1) + w.sample(7, ALPHA, 2) * 10
        self.assertEqual(self.samples(w.perf_file(data, killed=True, **host_features(w))), 10)
        self.assertEqual(len(self.perf_lines("ip")), 10)
        self.assertTrue(self.report("perf.data", "--no-perf-data")["complete"])

    def test_a_finished_file_with_no_records_is_complete(self):
        w = Writer()
        self.assertTrue(self.read(w.perf_file(b"", **host_features(w)))["complete"])

    def test_a_file_that_is_emptied_while_it_is_mapped(self):
        w = Writer()
        end_of_round = w.record(68, b"")
        rounds = (w.sample(7, ALPHA, 2 + time) * 1000 + end_of_round for time in range(200))
        self.save(w.perf_file(self.map_app(w, 7, 1) + b"".join(rounds)))
        _, said = self.dump_across_bus_error(["in.data"], "alpha", "in.data", status=1)
        self.assertIn("in.data was cut short while it was being read", said)

    def test_an_incomplete_file_yields_its_whole_records(self):
        w = Writer()
        sample = w.sample(7, ALPHA, 2)
        whole = w.perf_file(sample * 4, hostname=w.string("faraway"))
        start = whole.index(sample)
        for size in range(start, len(whole), 7):
            self.assertEqual(self.samples(whole[:size]), min((size - start) // len(sample), 4))

    def test_a_pipe_is_complete_only_if_it_ends_with_a_record(self):
        w = Writer()
        whole = w.perf_pipe(w.sample(7, ALPHA, 2) * 4)
        self.assertTrue(self.read(whole)["complete"])
        self.assertEqual(self.samples(whole[:-1]), 3)
        self.assertEqual(self.samples(whole + b"\n"), 4)
        self.assertEqual(self.samples(whole + w.record(71, w.words(99) + bytes(32))), 4)

    def test_reading_stops_at_a_record_of_no_size(self):
        w = Writer()
        data = w.sample(7, ALPHA, 2) * 3 + w.pack("IHH", 9, 2, 0) + w.sample(7, ALPHA, 3)
        for form in (w.perf_file, w.perf_pipe, lambda data: w.perf_file(w.compressed(data))):
            self.assertEqual(self.samples(form(data)), 3)

    def test_damaged_compression_keeps_what_came_before(self):
        w = Writer()
        sample = w.sample(7, ALPHA, 2)
        self.assertEqual(self.samples(w.perf_file(w.compressed(sample * 3 + sample[:9]))), 3)
        garbage = w.record(81, b"\7" * 9)
        self.assertEqual(self.samples(w.perf_file(w.compressed(sample * 3) + garbage)), 3)

    def test_a_sample_of_no_event_is_dropped_and_reported(self):
        fields = ("ip", "tid", "time", "id")
        w = Writer(Event(fields=fields, ids=(1,)), Event(config=2, fields=fields, ids=(2,)))
        self.assertEqual(self.samples(w.perf_file(w.sample(7, 1, 1) + w.sample(7, 1, 2, id=3))), 1)

    def test_a_task_record_of_no_event_is_kept_and_repaired(self):
        fields = ("ip", "tid", "time", "id")
        w = Writer(Event(fields=fields, ids=(1,)), Event(config=2, fields=fields, ids=(2,)))
        comm = w.sideband(foreign.COMM, w.pack("II8s", 7, 7, b"app"), 7, 1, id=3)
        self.read(w.perf_file(comm + w.sample(7, 1, 2)))
        self.assertEqual(self.perf_lines("comm"), [["app"]])

    def test_an_unusable_event_in_the_middle_of_a_pipe(self):
        w = Writer()
        sample = w.sample(7, ALPHA, 2)
        late = w.record(64, w.attr(Event(config=2)))
        self.assertEqual(self.samples(w.perf_pipe(sample * 2 + late + sample)), 2)


class Refusals(foreign_case.Case):
    def test_what_is_no_recording_is_named(self):
        w = Writer()
        for data, words in (
            (b"", "is empty"),
            (b"\x1f\x8b\x08\0\0\0", "gzip"),
            (b"\x28\xb5\x2f\xfd\0", "zstd"),
            (foreign_case.app_image(), "ELF"),
            (b"main;work 12\r\n", "is text"),
            (foreign.akaros_process(1, 7, "/bin/app"), "--input-format akaros"),
            (w.perf_file(b"")[:100], "before its events"),
            (w.perf_pipe(b"")[:16], "before its events"),
            (Writer(Event(), Event(config=2)).perf_file(b""), "do not say which"),
            (w.perf_file(w.round(), directory=w.words(1)), "perf record --threads"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.refusal(data))

    def test_a_named_format_must_fit(self):
        data = Writer().perf_file(Writer().round())
        self.assertIn("perf format, not the operf", self.refusal(data, "--input-format", "operf"))
        self.assertIn("akaros", self.convert("--input-format", "x", "in.data", status=2).stderr)
        self.convert("--input-format", " Perf", "in.data")

    def test_directories(self):
        self.save(b"x", "folder/data")
        self.assertIn("folder/data", self.convert("folder", status=1).stderr)

    def test_limits(self):
        w = Writer(Event(fields=("identifier",)))
        attr = w.record(64, w.attr(w.events[0]))
        # A block that repeats the byte 0x50 makes records of 0x5050 bytes, of an unknown type.
        bomb = w.zstd_records([((128 * 1024 << 3 | 2).to_bytes(3, "little") + b"P") * 1000] * 99)
        for data, words in (
            (attr * 16384, "more events than the limit"),
            (bomb, "expand beyond the limit"),
            (w.record(66, w.pack("II", 2**31, 0)), "exceeds the limit"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.refusal(w.perf_pipe(data)))
