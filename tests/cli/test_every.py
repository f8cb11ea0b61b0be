"""--every, on streams with known contents."""

import collections
import itertools
import json
import os
import random
import subprocess

import pprof_file
from harness import BUILD, Case, need_tool, parse_folded, program, symbols, wait_until
from stream_builder import CALLCHAIN, CPU_CLOCK, MS, START, Binary, Stream, example, string, xxh3

APP = Binary("/example/app", ["_start", "main", "parse", "walk"])
SECOND = 1000 * MS
FORGOTTEN = 12


class WithWaits(Stream):
    def __init__(self):
        super().__init__((("cpu-clock", CPU_CLOCK), ("offcpu-time", (1, 3))), CALLCHAIN)

    def event(self, index, name, kind):
        return self.pack("III", index, index, index) + super().event(index, name, kind)[12:]

    def switch(self, pid, *stack):
        """Out, at that stack; or with none, in."""
        if stack:
            self.sample(pid, *stack, event=1)
        self.samples += self.other(14, b"", pid, misc=bool(stack) << 13)


def short_process(stream, number):
    """With a program and generated code of its own, which the recorder soon forgets."""
    pid, tool = 100 + number, Binary(f"/example/tool{number}", ["_start", f"work{number}"])
    stream.fork(10, pid)
    stream.run(pid, "tool", tool)
    stream.sample(pid, tool["_start"], tool[f"work{number}"])
    stream.sample(pid, tool["_start"], stream.jit(pid, f"script{number}" + "x" * 999))
    stream.now += 1000
    stream.exit(pid)
    of_mark = xxh3(tool.build_id, 1, 128)
    of_path = xxh3(string(tool.path)[:-1], of_mark.low, 128)
    stream.round()
    stream.block(FORGOTTEN, stream.pack("3Q", stream.now, of_path.high ^ of_mark.high, of_path.low))


class Every(Case):
    def save(self, stream):
        (self.dir / "session.dat").write_bytes(bytes(stream))

    def reports(self, length, *flags, **options):
        text = self.convert("--every", length, "--json", *flags, **options).stdout
        reports, decoder = [], json.JSONDecoder()
        while text.strip():
            report, end = decoder.raw_decode(text.lstrip())
            reports.append(report)
            text = text.lstrip()[end:]
        return reports

    def parts(self, length, *flags):
        for path in self.dir.glob("part-*"):
            path.unlink()
        self.convert("--every", length, "--folded", "part-%n", *flags)
        count = len(list(self.dir.glob("part-*")))
        return [parse_folded((self.dir / f"part-{n + 1}").read_text()) for n in range(count)]

    def test_intervals_add_up_to_the_whole(self):
        rng, stream = random.Random(1), WithWaits()
        kernel = stream.kernel("schedule")
        stream.run(10, "app", APP)
        for number in range(40):
            script = stream.jit(10, f"hot{number}", 0x7000000 + 4096 * number)
            stream.now += rng.randrange(3 * SECOND)
            stream.sample(10, APP["_start"], rng.choice((APP["parse"], script)))
            stream.switch(10, APP["_start"], script, *kernel)
            short_process(stream, number)
            stream.now += rng.randrange(3 * SECOND)
            stream.switch(10)
        self.save(stream.end())
        filters = ((), ("--time", "7.5,33"), ("--focus", "hot1"))
        for event, flags in itertools.product(("cpu-clock", "offcpu-time"), filters):
            flags += ("--event", event)
            whole = self.folded("--weight", "period", *flags)
            self.assertTrue(whole)
            for length in ("2700ms", "50s"):
                self.assertEqual(sum(self.parts(length, *flags), collections.Counter()), whole)
        whole, parts = self.report(), self.reports("700ms")
        self.assertEqual(sum(part["wall_ns"] for part in parts), whole["wall_ns"])
        for key, total in whole["threads"].items():
            self.assertEqual(sum(part["threads"][key] for part in parts), total)
        for event in (0, 1):
            counts = [part["events"][event]["samples"] for part in parts]
            self.assertEqual(sum(counts), whole["events"][event]["samples"])

    def test_a_long_wait_is_shared(self):
        stream = WithWaits()
        stream.run(10, "app", APP)
        stream.now = START + 500 * MS - 1000
        stream.switch(10, APP["_start"], APP["walk"])
        stream.now = START + 3 * SECOND
        stream.switch(10)
        self.save(stream.end())
        parts = self.reports("1s", "-l", "--pprof", "%n.pb.gz", "--flamegraph", "%n.svg")
        waits = [(part["events"][1]["samples"], part["events"][1]["period"]) for part in parts]
        self.assertEqual(waits, [(0, 500 * MS), (0, SECOND), (1, SECOND), (0, 0)])
        self.assertIn("walk", symbols(parts[1], event=1))
        self.assertIn("walk", (self.dir / "2.svg").read_text())
        self.assertEqual(self.report("2.pb.gz")["events"][1]["period"], SECOND)
        self.convert("--every", "1s", "--html", "%n.html", "--firefox", "%n.json")
        self.assertIn("walk", (self.dir / "2.json").read_text())

    def test_losses_count_once(self):
        self.save(example())
        self.assertEqual(sum(part["events"][0]["lost"] for part in self.reports("50ms")), 2)

    def test_each_has_its_name_and_time(self):
        stream = Stream()
        stream.run(10, "app", APP)
        stream.now += 2500 * MS
        stream.sample(10, APP["walk"])
        self.save(stream.end())
        result = self.convert("--every", "1s", "--pprof", "%t-%n-100%%", "--label", "zone=a b")
        self.assertEqual(result.stdout.count("Wall time"), 3)
        names = [f"20010909T01464{n}Z-{n + 1}-100%" for n in range(3)]
        self.assertEqual(sorted(path.name for path in self.dir.iterdir()), [*names, "session.dat"])
        last = pprof_file.Profile((self.dir / names[2]).read_bytes())
        self.assertEqual((last.time, last.duration // MS), (10**18 + 2 * SECOND, 500))
        self.assertEqual(last.labels, [{"pid": 10, "tid": 10, "comm": "app", "zone": "a b"}])

    def test_each_perf_data_stands_alone(self):
        self.save(example())
        parts = self.reports("50ms", "-o", "%n.data")
        for number, part in enumerate(parts, 1):
            again = self.report("--no-perf-data", f"{number}.data")
            for event, same in zip(part["events"], again["events"]):
                self.assertEqual(event["binaries"], same["binaries"])
        need_tool("perf")
        self.assertEqual(self.perf_counts("3.data")["cpu-clock", "/example/libsum.so"], (5, 14 * MS))

    def test_each_can_be_compared(self):
        self.save(example())
        diffs = [part["diff"] for part in self.reports("100ms", "--diff", "session.dat")]
        whole = self.report()["events"][0]["period"]
        self.assertEqual([diff["events"][0]["base_period"] for diff in diffs], [whole] * 2)
        self.assertEqual(sum(diff["events"][0]["period"] for diff in diffs), whole)

    def test_a_function_may_be_missing_from_some(self):
        self.save(example())
        parts = self.reports("100ms", "--callers", "pack")
        self.assertEqual(["calls" in part["events"][0] for part in parts], [False, True])
        self.assertIn("pack", parts[0]["notes"][-1])

    def test_mistakes_are_refused_at_the_start(self):
        self.save(example())
        for words, *flags in (
            ("each interval would overwrite out", "1s", "--folded", "out"),
            ("overwrite 100%%n", "1s", "--folded", "100%%n"),
            ("whole seconds", "500ms", "--folded", "%t"),
            ("stands for nothing", "1s", "--folded", "%n-%d"),
            ("two outputs", "1s", "--folded", "%n", "--pprof", "%n"),
            ("--dump", "1s", "--dump"),
            ("at least", "0"),
        ):
            self.assertIn(words, self.convert("--every", *flags, status=2).stderr)
        self.assertEqual([path.name for path in self.dir.iterdir()], ["session.dat"])

    def test_a_wild_time_fills_no_disk(self):
        stream = Stream()
        stream.now += 10**17
        stream.sample(10, APP["walk"])
        self.save(stream.end())
        result = self.convert("--every", "1s", "--folded", "%n", status=1)
        self.assertIn("has no record for", result.stderr)

    def test_a_stream_is_written_as_it_comes_and_the_past_let_go(self):
        stream, sent = Stream(fields=CALLCHAIN), 0
        command = (program("kprof-convert"), "--every", "10s", "--folded", "%n", "-")
        converter = self.start(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        converter.stdin.write(stream.header)
        proc = f"/proc/{converter.pid}"

        def usage_after(first, end):
            nonlocal sent
            for number in range(first, end):
                stream.now = START + number * SECOND // 4
                short_process(stream, number)
            stream.now = START + end * SECOND // 4 + MS
            stream.round()
            converter.stdin.write(b"".join(stream.blocks[sent:]))
            converter.stdin.flush()
            sent = len(stream.blocks)
            wait_until((self.dir / str(end // 40)).exists, "the interval is written")
            wait_until(lambda: "pipe" in open(f"{proc}/wchan").read(), "it waits for more")
            files = [os.stat(f"{proc}/fd/{fd}") for fd in os.listdir(f"{proc}/fd")]
            with open(f"{proc}/status") as status:
                memory = next(int(line.split()[1]) for line in status if "RssAnon" in line)
            return len(files), sum(file.st_blocks for file in files), memory

        early, late = usage_after(0, 800), usage_after(800, 1600)
        self.assertEqual(late[0], early[0])
        self.assertLess(late[1], early[1] * 1.2 + 64)
        # A sanitizer holds on to what is freed.
        if "-fsanitize" not in (BUILD / "Makefile").read_text():
            self.assertLess(late[2], early[2] + 300)
        self.assertIn("tool;_start;work1599 ", (self.dir / "40").read_text())
