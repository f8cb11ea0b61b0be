"""Python frames and native stacks, in streams that are built from kprof-session(5) alone."""

import harness
import stream_builder as sb

PYTHON = sb.Binary("/example/python3", ["_start", "_PyEval_EvalFrameDefault", "sort", "add"])
START, EVAL, SORT, ADD = (PYTHON[name] for name in PYTHON.names)
COMPLETE, TOO_DEEP, PRESENT, UNSUPPORTED, DENIED, UNREADABLE = range(6)
END_OF_CALL = b"\0\0"
EVALUATOR, MARK = "_PyEval_EvalFrameDefault", "[no Python frames]"


def new(name, line=1):
    return b"\1" + sb.string(name) + sb.string("a.py") + bytes([line])


def known(index, line=1):
    return bytes([2 + index, line])


class Join(harness.Case):
    def begin(self, order="little", status=PRESENT):
        self.stream = sb.Stream(fields=sb.CALLCHAIN, order=order)
        self.stream.run(10, "python", PYTHON)
        self.stream.now += 1000
        self.note(status, tid=0)

    def note(self, status, *steps, tid=10, pid=10):
        """For the next sample."""
        stream, body = self.stream, bytes([status]) + b"".join(steps)
        times = (stream.now + 999, stream.now + 1000)
        words = stream.pack("8Q", *times, pid, tid, 0, 0, EVAL, len(body))
        stream.samples += stream.record(0x4B10, 8, words + body)

    def stacks(self, **options):
        (self.dir / "session.dat").write_bytes(bytes(self.stream.end()))
        return {";".join(stack[1:]): n for stack, n in self.folded(**options).items()}

    def said(self, *flags):
        return " ".join(self.convert("--no-perf-data", *flags).stdout.split())

    def test_frames_take_their_evaluators_places_in_either_byte_order(self):
        for order in ("little", "big"):
            self.begin(order)
            steps = (new("key", 9), END_OF_CALL, known(0), new("main"), END_OF_CALL)
            self.note(COMPLETE, *steps)
            self.stream.sample(10, START, EVAL, SORT, EVAL, ADD)
            wanted = "_start;py::main:a.py;py::key:a.py;sort;py::key:a.py;add"
            self.assertEqual(self.stacks(), {wanted: 1})
            self.assertIn("a.py:9 py::key:a.py", self.said("--lines"))

    def test_the_innermost_evaluator_may_have_no_frame_yet(self):
        self.begin()
        self.note(COMPLETE, new("main"), END_OF_CALL)
        self.stream.sample(10, START, EVAL, SORT, EVAL)
        self.assertEqual(self.stacks(), {f"_start;py::main:a.py;sort;{EVALUATOR}": 1})

    def test_a_note_serves_only_its_own_sample(self):
        self.begin()
        self.stream.fork(10, 10, tid=11)
        self.note(COMPLETE, new("main"), END_OF_CALL)
        self.stream.sample(10, START, EVAL)
        self.stream.sample(10, START, EVAL)
        self.note(COMPLETE, new("main"), END_OF_CALL)
        self.stream.sample(10, START, EVAL, tid=11)
        self.stream.sample(10, START, ADD)
        wanted = {"_start;py::main:a.py": 1, f"{MARK};_start;{EVALUATOR}": 2, "_start;add": 1}
        self.assertEqual(self.stacks(), wanted)
        self.assertRegex(self.said(), r"2 of 3 Python stacks \(66.7%\) .* In 2, the thread ran on")

    def test_each_failure_keeps_its_weight_and_is_explained(self):
        for status, steps, cause in (
            (DENIED, (), "may not read the process's memory"),
            (UNREADABLE, (), "does not fit"),
            (COMPLETE, (), "does not fit"),
            (COMPLETE, (new("a"), END_OF_CALL, new("b"), END_OF_CALL), "does not fit"),
        ):
            self.begin()
            self.note(status, *steps)
            self.stream.sample(10, START, EVAL)
            self.assertEqual(self.stacks(), {f"{MARK};_start;{EVALUATOR}": 1})
            self.assertIn(cause, self.said())

    def test_a_malformed_note_is_never_joined(self):
        for steps in (known(0) + END_OF_CALL, new("a"), new("a")[:-3]):
            self.begin()
            self.note(COMPLETE, steps)
            self.stream.sample(10, START, EVAL)
            self.assertEqual(self.stacks(status=None), {f"{MARK};_start;{EVALUATOR}": 1})

    def test_frames_beyond_a_truncated_stack_are_kept(self):
        self.begin()
        self.note(COMPLETE, new("key"), END_OF_CALL, new("main"), END_OF_CALL)
        self.stream.sample(10, ADD)
        wanted = "[truncated];py::main:a.py;py::key:a.py;[native frames missing];add"
        self.assertEqual(self.stacks(), {wanted: 1})

    def test_a_child_keeps_the_interpreter_until_its_exec(self):
        self.begin()
        self.stream.now += 2000
        self.stream.fork(10, 20)
        self.stream.sample(20, START, EVAL)
        self.stream.now += 1000
        self.stream.run(20, "other", PYTHON)
        self.stream.sample(20, START, EVAL)
        self.assertEqual(self.stacks(), {f"{MARK};_start;{EVALUATOR}": 1, f"_start;{EVALUATOR}": 1})
