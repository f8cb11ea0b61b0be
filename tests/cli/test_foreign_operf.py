"""OProfile's OPFILE stream, whose records have no times and come one CPU after another."""

import itertools
import random
import struct

import foreign
import foreign_case
import harness
from foreign import BIG, EXIT, FORK, IN_KERNEL, IN_USER, KERNEL, KERNEL_BASE, LITTLE, Event, Writer
from foreign_case import ALPHA, BETA, MAIN, samples_by_binary

MODULE_BASE = 0xFFFFFFFFC0000000


def writer(*more_fields, order=LITTLE):
    common = {"fields": ("ip", "tid", "id", *more_fields), "flags": ()}
    cycles = Event(type=4, config=0x3C, period=100000, ids=(96, 97), **common)
    faults = Event(config=2, period=25, ids=(98, 99), **common)
    return Writer(cycles, faults, order=order, attr_size=96)


class Operf(foreign_case.Case):
    def resolved(self, w, *records):
        """The comm and binary of each sample, as perf reads our output; our report agrees."""
        report = self.read(w.operf(b"".join(records)))
        self.assertEqual(harness.counts_by_binary(report), self.perf_counts())
        lines = self.perf_lines("comm,ip,dso", "-G")
        return [f"{comm} {binary[1:-1]}" for comm, _, binary in lines]

    def test_both_forms_in_both_orders(self):
        outputs = set()
        for order, pipe in itertools.product((LITTLE, BIG), (False, True)):
            w = writer("cpu", order=order)
            data = w.comm(7, "app") + self.map_app(w, 7) + w.sample(7, ALPHA, cpu=1, id=97) * 3
            report = self.read(w.operf(data + w.sample(7, BETA, event=1), pipe))
            totals = [(event["name"], event["period"]) for event in report["events"]]
            self.assertEqual(totals, [("raw 0x3c", 300000), ("page-faults", 25)])
            self.assertEqual(harness.symbols(report, event=1), {"beta": 1})
            outputs.add(self.output())
        self.assertEqual(len(outputs), 1)
        self.assertEqual(self.perf_lines("cpu"), [["[001]"]] * 3 + [["[000]"]])

    def test_an_unfinished_stream_yields_its_whole_records(self):
        w = writer()
        data = w.sample(7, ALPHA) * 4
        for recording, count in (
            (w.operf(data, killed=True), 4),
            (w.operf(data)[:-32], 3),
            (w.operf(data, pipe=True)[:-1], 3),
        ):
            self.assertEqual(self.read(recording, status=3)["events"][0]["samples"], count)
        (self.dir / "perf.data").unlink()
        self.assertIn("before its events", self.refusal(w.operf(data)[:150]))

    def test_the_kernel_under_each_of_its_names(self):
        w = writer()
        self.save(f"{KERNEL_BASE:x} T _stext\n{KERNEL_BASE + 64:x} T schedule\n"
                  f"{KERNEL_BASE + 4096:x} T _etext\n".encode(), "kallsyms")  # fmt: skip
        sample = w.sample(7, KERNEL_BASE + 70, mode=KERNEL)
        for name in ("/proc/kallsyms", "/boot/vmlinux-3.10", "vmlinux"):
            data = w.mmap(0, KERNEL_BASE, 4096, name, mode=KERNEL)
            data += w.mmap(0, MODULE_BASE, 4096, "ext4", mode=KERNEL)
            data += sample + w.sample(7, MODULE_BASE + 8, mode=KERNEL)
            report = self.read(w.operf(data), "--kallsyms", "kallsyms")
            self.assertEqual(samples_by_binary(report), {"[kernel.kallsyms]": 1, "[ext4]": 1})
            self.assertEqual(harness.symbols(report, "[kernel.kallsyms]"), {"schedule": 1})
            self.assertEqual(harness.counts_by_binary(report), self.perf_counts())
        nameless = w.mmap(0, 0, 0, "no-vmlinux", mode=KERNEL) + w.comm(7, "app")
        self.assertEqual(self.resolved(w, sample, nameless), ["app [kernel.kallsyms]"])

    def test_samples_ahead_of_their_comm_and_mappings(self):
        w = writer("callchain")
        chain = (IN_KERNEL, KERNEL_BASE, IN_USER, ALPHA, MAIN)
        data = w.sample(7, KERNEL_BASE, mode=KERNEL, callchain=chain)
        data += w.comm(7, "app", is_exec=True) + self.map_app(w, 7)
        (stack,) = self.folded(self.save(w.operf(data)))
        self.assertEqual([stack[0], *stack[-3:-1]], ["app", "main", "alpha"])

    def test_a_child_ahead_of_its_fork_and_a_parent_after_it(self):
        w = writer()
        child = (w.sample(8, 0x1000), w.comm(8, "child", is_exec=True))
        child += (w.mmap(8, 0x2000, 64, "/child"), w.sample(8, 0x2000), w.task(EXIT, 8, 7, 9))
        parent = (w.comm(7, "sh", is_exec=True), w.mmap(7, 0x1000, 64, "/sh"))
        fork = w.task(FORK, 8, 7, 5)
        for records in ((*child, *parent, fork), (fork, *child, *parent), (*parent, *child, fork)):
            self.assertEqual(self.resolved(w, *records), ["sh /sh", "child /child"])

    def test_programs_at_one_address_are_told_apart(self):
        w = writer()
        parent = (w.comm(7, "sh", is_exec=True), w.mmap(7, 0x1000, 64, "/sh"))
        fork, sample = w.task(FORK, 8, 7, 5), w.sample(8, 0x1000)
        comm, mmap = w.comm(8, "child", is_exec=True), w.mmap(8, 0x1000, 64, "/child")
        before, after = "sh /sh", "child /child"
        in_order = (*parent, fork, sample, comm, mmap, sample)
        self.assertEqual(self.resolved(w, *in_order), [before, after])
        self.assertEqual(self.resolved(w, *parent, fork, comm, sample, mmap), [after])
        self.assertEqual(self.resolved(w, sample, *parent, fork, comm, mmap), [after])

    def test_a_mapping_that_is_replaced_and_a_pid_that_is_used_again(self):
        w = writer()
        sample = w.sample(8, 0x1000)
        records = (w.comm(7, "sh"), w.mmap(7, 0x1000, 64, "/sh"), w.comm(8, "old"), sample)
        records += (w.mmap(8, 0x1000, 64, "/one"), sample, w.mmap(8, 0x1000, 64, "/two"))
        records += (w.task(EXIT, 8, 1, 5), sample, w.task(FORK, 8, 7, 6), sample)
        self.assertEqual(self.resolved(w, *records), ["old /one", "old /one", "old /two", "sh /sh"])

    def test_a_thread_ahead_of_its_fork(self):
        w = writer()
        records = (w.sample(7, 0x1000, tid=9), w.comm(7, "app"), w.mmap(7, 0x1000, 64, "/app"))
        self.assertEqual(self.resolved(w, *records, w.task(FORK, 7, 7, 5, tid=9)), ["app /app"])

    def test_any_spread_over_cpus_resolves_and_keeps_the_samples_order(self):
        w = writer()
        for seed in range(25):
            rng, expected = random.Random(seed), {}
            rings, mapped = [[w.comm(1, "sh", is_exec=True)], [], []], {1: []}
            for step in range(1, 120):
                pid, ring, action = rng.choice(list(mapped)), rng.choice(rings), rng.random()
                if action < 0.1:
                    mapped[100 + step] = list(mapped[pid])
                    ring.append(w.task(FORK, 100 + step, pid, step))
                elif action < 0.15:
                    mapped[pid] = []
                    ring.append(w.comm(pid, f"p{step}", is_exec=True))
                elif action < 0.4 or not mapped[pid]:
                    mapped[pid].append(step)
                    ring.append(w.mmap(pid, step << 12, 4096, f"/lib{step}"))
                else:
                    library = rng.choice(mapped[pid])
                    expected[f"lib{library}"] = expected.get(f"lib{library}", 0) + 1
                    ring.append(w.sample(pid, library << 12 | step))
            records = list(itertools.chain(*rings))
            with self.subTest(seed=seed):
                report = self.read(w.operf(b"".join(records)))
                self.assertEqual(samples_by_binary(report), expected)
                written = foreign.records_of(self.dir / "perf.data")
                ips = [struct.unpack_from("=Q", b)[0] for kind, _, b in written if kind == 9]
                given = [struct.unpack_from("<Q", r, 8)[0] for r in records if r[0] == 9]
                self.assertEqual(ips, given)
