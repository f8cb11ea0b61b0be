"""kprof's own stream, as the converter reads it: whole, in pieces, damaged, newer and too large."""

import concurrent.futures
import fcntl
import json
import os
import random
import resource
import signal
import struct
import subprocess
import termios

import stream_builder as sb
from harness import TESTS, TIMEOUT, Case, need_plain_signals, program, wait_until

FIXTURES = TESTS / "fixtures"
EVERYTHING = ("-l", "--by", "pid", "--json", "--folded", "folded")


def unread_bytes(fd):
    return struct.unpack("i", fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))[0]


def keys_of(expected, actual):
    """`actual` without the keys that were added since `expected` was written."""
    if isinstance(expected, dict):
        return {key: keys_of(value, actual[key]) for key, value in expected.items()}
    if isinstance(expected, list) and len(expected) == len(actual):
        return [keys_of(*pair) for pair in zip(expected, actual)]
    return actual


class Fixtures(Case):
    def test_version_1_converts_as_it_always_has(self):
        expected = json.loads((FIXTURES / "stream-1.json").read_text())
        for order in ("little", "big"):
            with self.subTest(order):
                report = self.report(FIXTURES / f"stream-1-{order}.dat", *EVERYTHING)
                self.assertEqual(keys_of(expected, report), expected)
                folded = (self.dir / "folded").read_text()
                self.assertEqual(folded, (FIXTURES / "stream-1.folded").read_text())

    def test_both_byte_orders_give_one_perf_data(self):
        for order in ("little", "big"):
            self.convert(FIXTURES / f"stream-1-{order}.dat", "-o", order)
        self.assertEqual((self.dir / "little").read_bytes(), (self.dir / "big").read_bytes())


class Chunking(Case):
    """However the bytes arrive, every output is the same."""

    def setUp(self):
        super().setUp()
        self.data = bytes(sb.example())
        (self.dir / "session.dat").write_bytes(self.data)
        self.expected = self.outputs(self.convert(*EVERYTHING).stdout)

    def outputs(self, stdout):
        files = [self.dir / name for name in ("perf.data", "folded")]
        contents = [file.read_bytes() for file in files]
        for file in files:
            file.unlink()
        return stdout, *contents

    def converter(self, source="-", **options):
        command = (program("kprof-convert"), source, *EVERYTHING)
        return self.start(*command, stdout=subprocess.PIPE, text=True, **options)

    def feed(self, converter, fd, sizes, between=lambda: None):
        """Writes a piece only when the one before it has been read, so that no two merge."""
        at = 0
        while at < len(self.data):
            at += os.write(fd, self.data[at : at + sizes()])
            while unread_bytes(fd) and converter.poll() is None:
                os.sched_yield()
            between()
        os.close(fd)
        self.assertEqual(self.outputs(converter.communicate(timeout=TIMEOUT)[0]), self.expected)
        self.assertEqual(converter.returncode, 0)

    def on_pipe(self, flags=0):
        source, sink = os.pipe()
        fcntl.fcntl(source, fcntl.F_SETFL, flags)
        converter = self.converter(stdin=source)
        os.close(source)
        return converter, sink

    def test_one_byte_at_a_time(self):
        # In packet mode each write is one read, so the writer need not wait for the reader.
        source, sink = os.pipe2(os.O_DIRECT)
        converter = self.converter(stdin=source)
        os.close(source)
        with open(sink, "wb", buffering=0) as pipe:
            for byte in self.data:
                pipe.write(bytes([byte]))
        self.assertEqual(self.outputs(converter.communicate(timeout=TIMEOUT)[0]), self.expected)

    def test_a_fifo_in_random_pieces(self):
        os.mkfifo(self.dir / "fifo")
        converter, sizes = self.converter("fifo"), random.Random(1)
        self.feed(converter, os.open(self.dir / "fifo", os.O_WRONLY), lambda: sizes.randint(1, 99))

    def test_a_descriptor_that_does_not_block(self):
        self.feed(*self.on_pipe(os.O_NONBLOCK), lambda: 97)

    def test_stops_and_hangups_between_reads(self):
        converter, sink = self.on_pipe(os.O_NONBLOCK)

        def disturb():
            for number in (signal.SIGSTOP, signal.SIGHUP, signal.SIGCONT):
                converter.send_signal(number)

        self.feed(converter, sink, lambda: 331, disturb)

    def test_every_other_read_fails_with_eintr(self):
        os.mkfifo(self.dir / "fifo")
        inject = (
            "-P",
            self.dir / "fifo",
            "-e",
            "trace=read",
            "-e",
            "inject=read:error=EINTR:when=1+2",
        )
        self.need_strace()
        # LeakSanitizer does not work under ptrace.
        env = {"ASAN_OPTIONS": "detect_leaks=0"}
        command = ("strace", "-o", "trace", *inject, program("kprof-convert"), "fifo", *EVERYTHING)
        converter = self.start(*command, stdout=subprocess.PIPE, text=True, env=env)
        self.feed(converter, os.open(self.dir / "fifo", os.O_WRONLY), lambda: 500)
        self.assertGreater((self.dir / "trace").read_text().count("EINTR"), 5)

    def test_standard_input_that_is_a_file_read_from_its_middle(self):
        with open(self.dir / "both", "w+b", buffering=0) as file:
            file.write(b"prefix" + self.data)
            file.seek(len("prefix"))
            self.assertEqual(
                self.outputs(self.convert("-", *EVERYTHING, stdin=file).stdout), self.expected
            )

    def test_the_first_interrupt_lets_a_pipe_be_read_to_its_end(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number):
                converter, sink = self.on_pipe()
                once = iter([number])
                self.feed(
                    converter, sink, lambda: 1000, lambda: converter.send_signal(next(once, 0))
                )

    def test_a_second_interrupt_ends_it_and_leaves_nothing(self):
        need_plain_signals()
        converter, sink = self.on_pipe()
        self.addCleanup(os.close, sink)
        os.write(sink, self.data[:-100])
        wait_until(lambda: not unread_bytes(sink), "the converter reads")
        wait_until(lambda: converter.send_signal(signal.SIGINT) or converter.poll(), "it ends")
        self.assertEqual(converter.returncode, -signal.SIGINT)
        self.assertEqual(os.listdir(self.dir), ["session.dat"])


class Damage(Case):
    """The example runs two programs at one address, so a missed exec would give wrong names."""

    def setUp(self):
        super().setUp()
        self.stream = sb.example()
        self.data = bytes(self.stream)
        self.truth = self.samples(self.dump(self.data).stdout)
        self.starts = [len(self.stream.header)]
        for block in self.stream.blocks:
            self.starts.append(self.starts[-1] + len(block))
        self.by_block = {
            index: self.samples(self.dump(self.data[: self.starts[index + 1]]).stdout).keys()
            - self.samples(self.dump(self.data[: self.starts[index]]).stdout).keys()
            for index, kind in enumerate(self.stream.types)
            if kind == sb.SAMPLES
        }
        self.assertEqual([len(times) for times in self.by_block.values()], [8, 7, 1, 2])

    def dump(self, data):
        """Half of the inputs come from a file and half from a pipe, as their code differs."""
        flags = ("-", "--dump", "--no-perf-data", "--no-buildid-cache")
        if sum(data) % 2:
            return self.convert(*flags, input=data, text=False, status=None)
        with open(os.memfd_create("input"), "w+b", buffering=0) as file:
            file.write(data)
            file.seek(0)
            return self.convert(*flags, stdin=file, text=False, status=None)

    @staticmethod
    def samples(dump):
        """By time: the comm, and the function and binary of each frame."""
        found = {}
        for line in dump.decode().splitlines():
            time, kind, comm, rest = (line + " ").split(" ", 3)
            if kind == "SAMPLE":
                frames = rest.split("stack=[")[1].split("; ")
                found[time] = [comm, *(w for f in frames for w in f.rstrip("] ").split()[1:])]
        return found

    def check(self, cases):
        """A case is a label, the bytes, and the indexes of the blocks that are still intact."""
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(lambda case: self.dump(case[1]), cases))
        for (label, _, intact), result in zip(cases, results):
            has_events = any(self.stream.types[i] == sb.EVENTS for i in intact)
            self.assertEqual(result.returncode, 3 if has_events else 1, label)
            self.assertRegex(result.stderr, rb"skipped|damaged|cut|missing|empty", label)
            found = self.samples(result.stdout)
            expected = {time for index in intact for time in self.by_block.get(index, ())}
            self.assertEqual(found.keys(), expected, label)
            lost_kinds = {
                kind
                for i, kind in enumerate(self.stream.types[: max(intact, default=0)])
                if i not in intact
            }
            for time, words in found.items():
                if not lost_kinds & {sb.SIDEBAND, sb.FILE, sb.SYMBOLS} and max(intact) > 8:
                    self.assertEqual(words, self.truth[time], label)
                for word, truth in zip(words, self.truth[time]):
                    self.assertTrue(
                        word == truth or "[unknown" in word or "=:" in word, (label, words)
                    )

    def places(self):
        """Each block's edges, each kind of field, and a sample. KPROF_EVERY_BYTE=1 takes all."""
        if os.environ.get("KPROF_EVERY_BYTE"):
            return range(len(self.data))
        fields = (4, 6, 8, 12, 16, 20, 24, 32)
        places = {start + field for start in self.starts for field in (0, 40, -1)}
        places |= {start + field for start in self.starts[::4] for field in fields}
        places |= {*range(0, 64, 4), *random.Random(1).sample(range(len(self.data)), 40)}
        return sorted(place for place in places if place < len(self.data))

    def blocks_outside(self, first, end):
        count = len(self.stream.blocks)
        return [i for i in range(count) if self.starts[i + 1] <= first or self.starts[i] >= end]

    def test_ended_at_any_byte(self):
        size = len(self.data)
        self.check([(at, self.data[:at], self.blocks_outside(at, size)) for at in self.places()])

    def test_any_byte_changed(self):
        data = self.data
        changed = {
            at: data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in self.places()
        }
        self.check([(at, changed[at], self.blocks_outside(at, at + 1)) for at in changed])

    def test_bytes_dropped_or_zeroed(self):
        chance, cases = random.Random(2), []
        for _ in range(40):
            first = chance.randrange(self.starts[4], len(self.data) - 300)
            end = first + chance.randint(50, 300)
            for filler in (b"", b"\xa5" * (end - first)):
                data = self.data[:first] + filler + self.data[end:]
                intact = [i for i, block in enumerate(self.stream.blocks) if block in data]
                cases.append(((first, end, len(filler)), data, intact))
        self.check(cases)

    def test_the_block_after_one_that_lost_its_last_bytes(self):
        end, cases = self.starts[min(self.by_block)], []
        for count in range(1, 6):
            data = self.data[: end - count] + self.data[end:]
            cases.append((count, data, self.blocks_outside(end - count, end)))
        self.check(cases)

    def test_a_block_left_out_or_repeated(self):
        header, blocks, cases = self.stream.header, self.stream.blocks, []
        for i in range(len(blocks)):
            others = [j for j in range(len(blocks)) if j != i]
            cases.append((i, header + b"".join(blocks[j] for j in others), others))
            cases.append((i, header + b"".join(blocks[: i + 1] + blocks[i:]), range(len(blocks))))
        self.check(cases)

    def test_a_binary_that_comes_late_is_fetched_past_damage(self):
        stream, app = sb.Stream(), sb.Binary("/example/app", ["main"])
        stream.embedded.add(app.build_id)
        stream.run(10, "app", app)
        stream.sample(10, app["main"])
        stream.round()
        stream.blocks += [b"KFRM" * 20_000 + bytes(99_999)]
        stream.block(sb.FILE, b"damaged")
        stream.blocks[-1] = stream.blocks[-1][:-1] + b"?"
        stream.round()
        stream.embedded.clear()
        stream.mmap(10, app)
        (self.dir / "session.dat").write_bytes(bytes(stream.end()))
        self.assertRegex(self.convert("--dump", status=3).stdout, "SAMPLE.* main")

    def test_bytes_after_the_end(self):
        self.check([("twice", 2 * self.data, range(len(self.stream.blocks)))])

    def test_every_output_says_so_and_perf_reads_the_rest(self):
        lost_exec = next(i for i, block in enumerate(self.stream.blocks) if b"/tool" in block)
        at = self.starts[lost_exec] + 50
        (self.dir / "session.dat").write_bytes(self.data[:at] + b"\xff" + self.data[at + 1 :])
        result = self.convert("--flamegraph", "graph.svg", status=3)
        self.assertIn(f"the block at byte {self.starts[lost_exec]} is damaged", result.stderr)
        self.assertIn("The input is incomplete or damaged", result.stdout)
        self.assertIn("incomplete or damaged", (self.dir / "graph.svg").read_text())
        self.assertFalse(self.report(status=3)["complete"])
        counts = self.perf_counts()
        self.assertEqual(counts["cpu-clock", "[unknown]"], (2, 40 * sb.MS))
        self.assertEqual(counts["cpu-clock", "/example/app"], (7, 31 * sb.MS))

    def test_perf_reads_tracepoints_whose_formats_were_lost(self):
        stream = sb.Stream([("sched:sched_switch", sb.TRACEPOINT)], sb.RAW, period=1)
        stream.block(sb.TRACING, b"formats")
        stream.blocks[-1] = stream.blocks[-1][:-1] + b"?"
        stream.kernel("schedule")
        stream.comm(10, "app")
        stream.sample(10, 0x1000, period=1)
        (self.dir / "session.dat").write_bytes(bytes(stream.end()))
        self.convert(status=3)
        self.assertRegex(self.perf("report", "--sort", "comm").stdout, r"100.00% +app")


class Built(Case):
    def save(self, stream):
        stream.sample(10, 0x1000)
        (self.dir / "session.dat").write_bytes(bytes(stream.end()))


class WaitStream(sb.Stream):
    """An --off-cpu recording with no stacks. Times are in ms from its start."""

    def __init__(self):
        super().__init__([("offcpu-time", (1, 9))])
        self.comm(10, "app")

    def event(self, index, name, kind):
        fact = super().event(index, name, kind)
        return fact[:8] + self.pack("I", 1) + fact[12:]

    def at(self, ms):
        self.now = sb.START + ms * sb.MS
        return self

    def wakes(self, pid=10):
        self.samples += self.other(14, b"", pid)

    def sleeps(self, pid=10):
        self.samples += self.other(14, b"", pid, misc=0x2000)


class Waits(Case):
    def times(self, stream, status=0):
        (self.dir / "session.dat").write_bytes(bytes(stream))
        times = self.report(status=status)["threads"]
        return [times[f"{state}_ns"] // sb.MS for state in ("running", "blocked", "preempted")]

    def test_a_wait_lasts_to_the_last_round_of_an_incomplete_recording(self):
        stream = WaitStream()
        stream.at(10).sleeps()
        stream.round()
        stream.at(5000).round()
        self.assertEqual(self.times(stream, 3), [10, 4990, 0])

    def test_a_waking_in_a_lost_block_leaves_no_endless_wait(self):
        stream = WaitStream()
        stream.at(110).sleeps()
        stream.at(100).round()
        stream.at(120).wakes()
        stream.at(200).round()
        stream.blocks[-2] = b""
        stream.at(900).sleeps()
        self.assertEqual(self.times(stream.at(1000).end(), 3), [700, 100, 0])

    def test_children_that_are_not_followed_take_no_time(self):
        stream = WaitStream()
        stream.at(10).fork(10, 11)
        stream.fork(10, 12)
        stream.at(13).wakes(12)
        stream.at(20).exit(12)
        stream.at(500).exit(99)
        stream.comm(98, "outsider")
        stream.exit(98)
        self.assertEqual(self.times(stream.at(1000).end()), [7, 0, 3])


class Versions(Built):
    def test_optional_blocks_and_longer_bodies_are_passed_over(self):
        stream = sb.Stream(versions=(7, 1), new_key="value")
        stream.block(999, b"news")
        stream.block(sb.TOTALS, b"in a new encoding", flags=64)
        stream.block(sb.ROUND, stream.pack("3Q", 1, 1, 5))
        self.save(stream)
        report = self.report()
        self.assertEqual((report["complete"], report["events"][0]["samples"]), (True, 1))

    def test_what_must_be_understood_is_refused_with_the_version_it_needs(self):
        new_type, new_flag = sb.Stream(versions=(7, 1)), sb.Stream(versions=(7, 1))
        new_type.block(999, b"news", sb.REQUIRED)
        new_flag.block(sb.SAMPLES, b"news", sb.REQUIRED | 64)
        for stream in (new_type, new_flag, sb.Stream(versions=(9, 7))):
            self.save(stream)
            self.assertIn("reads stream version 7", self.convert(status=1).stderr)
            self.assertEqual(os.listdir(self.dir), ["session.dat"])


class Limits(Built):
    def convert_capped(self, status):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
            if b"san_" not in binary:  # A sanitizer reserves terabytes.
                resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

        with open(program("kprof-convert"), "rb") as file:
            binary = file.read()
        return self.convert(status=status, preexec_fn=cap).stderr

    def test_a_body_past_its_limit_is_damage(self):
        steps = struct.pack("<III", 8, 8, 8) + bytes(8)
        steps += b"".join(struct.pack("<III", 0, 16 << n, 16 << n) for n in range(28))
        for body, flags, raw_size in (
            (bytes(2 << 20), sb.ZSTD, None),
            (bytes(64 << 20), sb.ZSTD, 1 << 20),
            (steps, sb.REPEATS, None),
        ):
            stream = sb.Stream()
            stream.block(sb.SAMPLES, body, flags, raw_size)
            self.save(stream)
            self.assertIn("skipped", self.convert_capped(3))

    def test_too_many_events(self):
        stream = sb.Stream()
        for first in range(1, 20000, 4000):
            events = (stream.event(i, "e", sb.CPU_CLOCK) for i in range(first, first + 4000))
            stream.block(sb.EVENTS, b"".join(events), sb.ZSTD)
        self.save(stream)
        self.assertRegex(self.convert_capped(1), "events.*16,?384|16,?384.*events")

    def test_too_much_of_tracepoint_formats(self):
        stream = sb.Stream()
        for _ in range(70):
            stream.block(sb.TRACING, bytes(1 << 20), sb.ZSTD)
        self.save(stream)
        self.assertIn("tracepoint formats exceed the limit", self.convert_capped(1))

    def test_too_large_an_embedded_file(self):
        stream = sb.Stream()
        stream.block(sb.FILE, stream.pack("4Q", 1, 2, 1 << 40, 0) + b"start")
        self.save(stream)
        self.assertIn("files in the recording exceed the limit", self.convert_capped(1))
