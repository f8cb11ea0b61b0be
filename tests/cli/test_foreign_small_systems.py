"""Akaros kprof streams, and recordings without mappings as NuttX writes them."""

import foreign
import foreign_case
import harness
from foreign import BIG, KERNEL, LITTLE, NO_PID, USER, Event, Writer
from foreign import akaros_mmap, akaros_process, akaros_record, akaros_trace
from foreign_case import ALPHA, APP_BASE, APP_ID, BETA, MAIN, app_image, samples_by_binary

AKAROS = ("--input-format", "akaros")
KERNEL_BASE = 0xFFFFFFFFC2000000
KERNEL_ID = b"k" * 20
ARM, POWERPC, RISCV, XTENSA = 40, 20, 243, 94


class Akaros(foreign_case.Case):
    NAMES = (*AKAROS, "--symfs", "root", "--vmlinux", "kernel.elf")

    def stream(self):
        self.save(app_image(), "root/bin/app")
        self.save(app_image(KERNEL_BASE, KERNEL_ID, "k_"), "kernel.elf")
        in_kernel = [KERNEL_BASE + 0x108, KERNEL_BASE + 0x308]
        # Traces wait in each CPU's buffer, so their order is not that of time.
        data = akaros_trace(USER, 0xAAA0, 50, 7, [ALPHA, MAIN], cpu=3) * 2
        data += akaros_mmap(10, 7, APP_BASE, 0x1000, "/bin/app", foreign.CODE_OFFSET)
        data += akaros_process(11, 7, "/bin/app") + akaros_record(9, bytes(300))
        data += akaros_trace(KERNEL, 0xAAA0, 30, 7, in_kernel)
        data += akaros_trace(KERNEL, 0xAAA0, 31, NO_PID, in_kernel)
        data += akaros_trace(KERNEL, 0xAAA0, 32, None, in_kernel)
        return data + akaros_trace(USER, 0, 20, 7, [BETA]) + akaros_trace(USER, 0, 21, 7, [])

    def test_events_names_and_build_ids(self):
        report = self.read(self.stream(), *self.NAMES)
        self.assertEqual([(e["samples"], e["period"]) for e in report["events"]], [(5, 5), (1, 1)])
        self.assertEqual(harness.symbols(report), {"alpha": 2, "k_alpha": 3})
        self.assertEqual(harness.symbols(report, event=1), {"beta": 1})
        ids = {name: row["build_id"] for name, row in harness.binaries(report).items()}
        self.assertEqual(ids, {"app": APP_ID.hex(), "[kernel.kallsyms]": KERNEL_ID.hex()})
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts())
        listed = self.perf("buildid-list").stdout
        self.assertIn(f"{APP_ID.hex()} /bin/app", listed)
        self.assertIn(f"{KERNEL_ID.hex()} [kernel.kallsyms]", listed)

    def test_stacks_for_us_and_for_perf(self):
        stacks = self.folded(*self.NAMES, self.save(self.stream()))
        of_app = {stack[-2:]: count for stack, count in stacks.items() if stack[0] == "app"}
        self.assertEqual(of_app, {("main", "alpha"): 2, ("k_main", "k_alpha"): 1})
        self.convert(*self.NAMES, "in.data")
        kernel_frames = self.perf_lines("ip,sym", "-k", "kernel.elf")
        self.assertIn(["ffffffffc2000108", "k_alpha"], kernel_frames)
        lines = self.perf_lines("cpu,ip,sym", "--symfs", "root")
        self.assertEqual([line[-1] for line in lines[-3:]], ["[003]", "alpha", "main"])

    def test_the_pipe_form_has_every_event_first(self):
        piped = self.convert(*AKAROS, "-o", "-", "-", input=self.stream(), text=False).stdout
        counts = self.perf_counts(self.save(piped, "piped"))
        self.assertEqual(sum(samples for samples, _ in counts.values()), 6)

    def test_a_trace_too_deep_for_a_record_keeps_its_leaf(self):
        data = self.stream() + akaros_trace(USER, 0, 60, 7, [ALPHA] + [MAIN] * 65534)
        report = self.read(data, *self.NAMES)
        self.assertEqual(harness.symbols(report, event=1), {"alpha": 1, "beta": 1})

    def test_an_incomplete_or_damaged_stream_yields_its_whole_records(self):
        trace = akaros_trace(USER, 1, 5, 7, [ALPHA])
        for rest in (trace[:1], trace[:-1], b"\2" + foreign.varint(2**40), akaros_record(3, b"x")):
            report = self.read(trace * 2 + rest, *AKAROS, status=3)
            self.assertEqual(report["events"][0]["samples"], 2)

    def test_what_holds_no_record_is_refused(self):
        self.assertIn("no Akaros record", self.refusal(bytes(range(200, 256)) + bytes(8), *AKAROS))


class WithoutMappings(foreign_case.Case):
    def recording(self, w, base=APP_BASE, mode=USER, extra=b""):
        data = w.sample(3, base + 0x100, 10, mode) * 2 + w.sample(0, base + 0x23E, 11, mode)
        return w.perf_file(extra + data, hostname=w.string("board"), events=w.event_names())

    def check_perfs_names(self):
        names = [line[1] for line in self.perf_lines("ip,sym")]
        self.assertEqual(names, ["alpha", "alpha", "beta"])

    def check(self, report, name):
        self.assertEqual(harness.symbols(report, name), {"alpha": 2, "beta": 1})
        self.assertEqual(harness.binaries(report)[name]["build_id"], APP_ID.hex())
        self.check_perfs_names()

    def test_any_class_order_and_cpu(self):
        for machine, bits, order in (
            (ARM, 32, LITTLE), (POWERPC, 32, BIG), (RISCV, 64, LITTLE), (XTENSA, 32, LITTLE),
        ):  # fmt: skip
            for flags in ((), ("sample_id_all",)):
                with self.subTest(machine=machine, flags=flags):
                    name = f"nuttx-{machine}"
                    thumb = {n: (APP_BASE + at + (machine == ARM), 0x40)
                             for n, at in foreign_case.FUNCTIONS.items()}  # fmt: skip
                    self.save(foreign.elf(APP_BASE, thumb, APP_ID, machine, bits, order), name)
                    data = self.recording(Writer(Event(flags=flags), order=order))
                    self.check(self.read(data, "--elf", name, "--no-buildid-cache"), name)
                    self.assertEqual((self.dir / "in.data").read_bytes(), data)
        self.assertIn("hostname : board", self.perf("report", "--header-only").stdout)
        self.assertIn(APP_ID.hex(), self.perf("buildid-list").stdout)

    def test_a_long_path_and_a_load_address(self):
        path = self.save(app_image(0, kind=3), "/".join(["folder" * 10] * 5) + "/nuttx")
        data = self.recording(Writer(), base=0x8000000)
        self.check(self.read(data, "--elf", f"{path}@0x8000000"), "nuttx")

    def test_symfs_does_not_hide_a_file_without_build_id(self):
        self.save(app_image(build_id=b""), "nuttx")
        (self.dir / "root").mkdir()
        report = self.read(self.recording(Writer()), "--elf", "nuttx", "--symfs", "root")
        self.assertEqual(harness.symbols(report), {"alpha": 2, "beta": 1})

    def test_samples_in_kernel_mode(self):
        self.save(app_image(), "nuttx")
        report = self.read(self.recording(Writer(), mode=KERNEL), "--elf", "nuttx")
        self.assertEqual(harness.symbols(report), {"alpha": 2, "beta": 1})
        self.check_perfs_names()

    def test_a_callchain_without_marker_or_leaf_keeps_every_caller(self):
        self.save(app_image(), "nuttx")
        w = Writer(Event(fields=("ip", "tid", "callchain"), flags=()))
        for mode in (USER, KERNEL):
            chains = ((BETA, MAIN), (ALPHA, BETA, MAIN), (foreign.IN_USER, ALPHA, BETA, MAIN), ())
            data = b"".join(w.sample(3, ALPHA, mode=mode, callchain=chain) for chain in chains)
            self.read(w.perf_file(data), "--elf", "nuttx")
            names = [line[1] for line in self.perf_lines("ip,sym")]
            self.assertEqual(names, ["alpha", "beta", "main"] * 3 + ["alpha"])
            stacks = self.folded("in.data", "--elf", "nuttx", "--weight", "samples")
            self.assertEqual(
                {stack[2:]: count for stack, count in stacks.items()},
                {("main", "beta", "alpha"): 3, ("alpha",): 1},
            )

    def test_several_files_beside_the_inputs_own_mappings(self):
        w = Writer()
        self.save(app_image(), "nuttx")
        self.save(app_image(0x9000, b"m" * 20, "m_"), "module")
        extra = w.mmap(3, 0x1000, 64, "/own", 1) + w.sample(3, 0x1000, 2) + w.sample(4, 0x9100, 3)
        extra += w.mmap(5, APP_BASE, 4096, "/kept", 4) + w.sample(5, ALPHA, 5)
        report = self.read(self.recording(w, extra=extra), "--elf", "nuttx", "--elf", "module")
        self.assertEqual(samples_by_binary(report), {"nuttx": 3, "module": 1, "own": 1, "kept": 1})
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts())

    def test_the_summary_suggests_the_option(self):
        result = self.convert(self.save(self.recording(Writer())))
        self.assertIn("--elf", result.stdout + result.stderr)
        self.save(app_image(), "nuttx")
        result = self.convert("in.data", "--elf", "nuttx")
        self.assertNotIn("--elf", result.stdout + result.stderr)
