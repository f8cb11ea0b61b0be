"""Inputs so large that other threads map them and count their stacks."""

import collections
import os
import random

from harness import Case, parse_folded
from stream_builder import CALLCHAIN, CPU_CLOCK, MS, PAGE_FAULTS, Binary, Stream

FUNCTIONS = [f"f{n}" for n in range(6)]
APP = Binary("/example/app", ["_start", *FUNCTIONS])
UNKNOWN_BLOCK = 999


def on_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


class Large(Case):
    def setUp(self):
        """Two programs share stacks, in 40 MB of which most is in blocks that are skipped."""
        super().setUp()
        rng = random.Random(1)
        stream = Stream((("cpu-clock", CPU_CLOCK), ("page-faults", PAGE_FAULTS)), CALLCHAIN)
        comms = {10: "one", 20: "two"}
        for pid, comm in comms.items():
            stream.run(pid, comm, APP)
        self.stacks = collections.Counter()
        for _ in range(50):
            for _ in range(200):
                pid, event = rng.choice(list(comms)), rng.random() < 0.1
                names = ["_start", *rng.choices(FUNCTIONS, (9, 4, 2, 1, 1, 1), k=rng.randrange(40))]
                stream.sample(pid, *(APP[name] for name in names), event=event)
                self.stacks[(comms[pid], *names)] += not event
            stream.round()
            stream.now += 10 * MS
            stream.block(UNKNOWN_BLOCK, bytes(rng.randrange(600_000, 1_000_000)))
        self.data = bytes(stream.end())
        (self.dir / "session.dat").write_bytes(self.data)

    def test_each_stack_is_counted(self):
        self.assertEqual(self.folded(), +self.stacks)
        # Its intervals grow while stacks wait to be counted, and a timeline needs each at once.
        self.assertEqual(self.folded("--html", "/dev/null"), +self.stacks)
        self.convert("--by", "time", "--folded", "by_time", "--weight", "samples")
        self.assertEqual(parse_folded((self.dir / "by_time").read_text()), +self.stacks)

    def test_outputs_are_the_same_on_one_cpu_and_from_a_pipe(self):
        def outputs(source, **options):
            flags = ("-l", "--by", "time", "--json", "--pprof", "pprof", "--flamegraph", "svg")
            report = self.convert(source, *flags, "-o", "out", text=False, **options).stdout
            return report, *((self.dir / name).read_bytes() for name in ("pprof", "svg", "out"))

        expected = outputs("session.dat")
        self.assertEqual(outputs("session.dat", preexec_fn=on_one_cpu), expected)
        self.assertEqual(outputs("-", input=self.data), expected)
