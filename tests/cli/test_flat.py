"""Runs of samples without stacks, which are read and counted in loops of their own."""

import collections
import random

from harness import Case, symbols
from stream_builder import CPU_CLOCK, FUNCTION_SIZE, MS, PAGE_FAULTS, START, Binary, Stream

APP = Binary("/example/app", ["_start", "main", "parse", "walk"])
TOOL = Binary("/example/tool", ["_start", "pack", "flush", "sum"])


class Flat(Case):
    def setUp(self):
        """Two events take turns, and one process runs another program at the same address."""
        super().setUp()
        rng = random.Random(1)
        stream = Stream((("cpu-clock", CPU_CLOCK), ("page-faults", PAGE_FAULTS)))
        (idle,) = stream.kernel("idle")
        stream.now = START - MS
        stream.run(10, "app", APP)
        stream.run(20, "app", APP)
        stream.sample(10, APP["main"])
        stream.now, event = START + MS, 0
        names = {10: ("parse", "walk"), 20: ("parse", "main")}
        programs = {10: APP, 20: APP}
        self.periods = [collections.Counter(), collections.Counter()]
        for i in range(3000):
            if i == 1500:
                stream.now += 1000
                stream.run(20, "tool", TOOL)
                names[20], programs[20] = ("pack", "flush"), TOOL
            event ^= rng.random() < 0.1
            pid, period = rng.choice((0, 10, 20)), rng.randrange(1, MS)
            name = rng.choice(names[pid]) if pid else "idle"
            stream.sample(pid, programs[pid][name] if pid else idle, period=period, event=event)
            self.periods[event][name] += period
        stream.round()
        (self.dir / "flat.dat").write_bytes(bytes(stream.end()))

    def test_each_sample_counts_for_its_event_and_program(self):
        for event, periods in zip(self.report("-l", "flat.dat")["events"], self.periods):
            rows = (row for binary in event["binaries"] for row in binary["symbols"])
            self.assertEqual({row["name"]: row["period"] for row in rows}, periods)

    def test_a_run_counts_as_its_samples_do_one_by_one(self):
        for flags in ((), ("-l",)):
            in_runs = self.report("flat.dat", *flags)
            # A timeline needs each sample by itself.
            singly = self.report("flat.dat", *flags, "--firefox", "/dev/null")
            for key in ("events", "cpu_ns", "wall_ns"):
                self.assertEqual(in_runs[key], singly[key], (key, flags))


class Addresses(Case):
    def setUp(self):
        """One event on two CPUs, whose samples fall all over each function of two files."""
        super().setUp()
        rng = random.Random(2)
        library = Binary("/example/libsum.so", ["init", "sum"], 0x7F0000000000)
        stream = Stream()
        stream.run(10, "app", APP, library)
        self.counts = collections.Counter()
        for cpu in (0, 1):
            stream.now = START + cpu
            for _ in range(1000):
                binary = rng.choice((APP, library))
                name = rng.choice(binary.names)
                stream.sample(10, binary[name] - 4 + rng.randrange(FUNCTION_SIZE), cpu=cpu)
                self.counts[name] += 1
        (self.dir / "session.dat").write_bytes(bytes(stream.end()))

    def test_they_add_up_by_function(self):
        merged = self.report("-l", "--no-perf-data")
        self.assertEqual(symbols(merged), self.counts)
        self.assertEqual(merged["events"], self.report("-l", "--pprof", "/dev/null")["events"])
