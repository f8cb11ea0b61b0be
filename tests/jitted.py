"""What the tests of generated code share."""

import functools
import pathlib
import re
import subprocess

import harness
import recorded
from harness import TESTS, need_tool
from naming import UNKNOWN, NamesCase

WORKLOADS = TESTS / "workloads"


@functools.cache
def java_classes():
    need_tool("java", "javac")
    folder = harness.shared_folder() / "classes"
    sources = (WORKLOADS / f"{name}.java" for name in ("Calls", "Nested", "Service"))
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, *sources], check=True)
    return folder


class JitCase(NamesCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.remove_maps)

    def remove_maps(self):
        if (self.dir / "session.dat").exists():
            for pid in {note.pid for note in self.load().of(recorded.JIT_LINES)}:
                pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    def note_with(self, word):
        return next((n for n in self.load().of(recorded.JIT_LINES) if word in n.bytes), None)

    def assert_understood(self, *calls, binary="[anon]"):
        """95% of generated code is named, 95% of stacks are complete, and no caller is false."""
        names = self.names(binary)
        self.assertLess(names[UNKNOWN], 0.05 * sum(names.values()))
        stacks = self.folded("--no-inline")
        truncated = sum(samples for stack, samples in stacks.items() if "[truncated]" in stack)
        self.assertLess(truncated, 0.05 * sum(stacks.values()))
        innermost = 0
        for stack, samples in stacks.items():
            for caller, callee in zip(calls, calls[1:]):
                for outer, inner in zip(stack, stack[1:]):
                    if callee in inner and outer not in ("[truncated]", "Interpreter"):
                        self.assertRegex(outer, rf"{re.escape(caller)}|^Builtins_|^\[", stack)
            innermost += samples * (calls[-1] in stack[-1])
        self.assertGreater(innermost, 20)
