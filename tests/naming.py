"""What the tests of names share: programs with one hot function, and what to assert of it."""

import collections
import json
import os
import shutil

import harness
import recorded
from harness import need_tool, symbols, workload

UNKNOWN = "[unknown]"
NO_CACHE = "--no-buildid-cache"
NO_ID = "-Wl,--build-id=none"
SHARED = ("-DLIBRARY", "-fPIC", "-shared", "-Wl,-Bsymbolic")
# Each spin gives about 160 samples.
ENOUGH = 10


def named(hot, *flags):
    """A program that spins in `hot`. All have one layout, so a mix-up gives another's name."""
    return workload("named.c", f"-DHOT={hot}", "-fno-toplevel-reorder", "-Wl,--build-id", *flags)


class NamesCase(recorded.RecordCase):
    def install(self, source, name="app"):
        """Writes over the file in place, if there is one."""
        return shutil.copy(source, self.dir / name)

    def tool(self, name, *arguments, **options):
        need_tool(name)
        return self.run_command(name, *arguments, **options).stdout

    def rustc(self, *arguments):
        # rustup finds its compilers through the real home.
        env = {"HOME": os.environ.get("HOME", "/"), "RUSTC_BOOTSTRAP": "1"}
        need_tool("rustc")
        if self.run_command("rustc", "--version", env=env, status=None).returncode:
            self.skipTest("rustup has no compiler for this user")
        return self.tool("rustc", *arguments, env=env)

    def sample(self, *arguments, **options):
        return self.record("-e", "cpu-clock:u", *arguments, **options)

    def start_sampling(self, *arguments, **options):
        return self.start_dialogue(self.start_recorder, "-e", "cpu-clock:u", *arguments, **options)

    def await_enough(self, binary, session="session.dat"):
        """Waits until the running recorder has written enough samples of a binary."""

        def has_them():
            text = self.convert("--no-perf-data", "--json", session, status=None).stdout
            events = json.loads(text)["events"] if text else []
            rows = (row for event in events for row in event["binaries"])
            return any(row["path"].endswith(binary) and row["samples"] > 2 * ENOUGH for row in rows)

        harness.wait_until(has_them, f"{binary} has samples")

    def names(self, binary, *arguments, **options):
        return symbols(self.report("-l", *arguments, **options), binary)

    def summary(self, *arguments, **options):
        """On one line, however it was wrapped."""
        return " ".join(self.convert(*arguments, **options).stdout.split())

    def assert_hot(self, counts, *expected):
        """Nearly all samples have these names, and none has that of a function which never ran."""
        for name in expected:
            self.assertGreaterEqual(counts[name], ENOUGH, counts)
        # Start-up code and the clock's stub take a stray sample or two each.
        for name in counts.keys() - expected:
            self.assertLess(counts[name], ENOUGH / 2 + sum(counts.values()) / 100, counts)
        wrong = [n for n in counts if n.startswith(("decoy_", "hot_")) and n not in expected]
        self.assertEqual(wrong, [], counts)

    def assert_nameless(self, counts):
        self.assertEqual(list(counts), [UNKNOWN])

    def assert_stripped(self, counts):
        """A stray sample in a stub still has its name, which comes from the relocations."""
        self.assert_nameless([name for name in counts if not name.endswith("@plt")])

    def perf_names(self, binary, *options):
        """Samples by function, as `perf report` reads our perf.data."""
        report = ("report", "--stdio", "-q", "-g", "none", "--no-children", "-t", "\t")
        text = self.perf(*options, *report, "-F", "sample,dso,sym").stdout
        counts = collections.Counter()
        for samples, dso, symbol in (line.split("\t") for line in text.splitlines() if line):
            if dso.strip() == binary:
                name = symbol.strip()[len("[.] ") :]
                counts[UNKNOWN if name.startswith("0x") else name] += int(samples)
        return counts
