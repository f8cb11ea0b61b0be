"""Runs a test's recorder as most people first do: as a plain user, with perf events denied."""

import collections
import functools
import os
import subprocess
import unittest

import harness

USER = harness.NOBODY if os.geteuid() == 0 else None


def denying(call):
    return (harness.workload("deny_call.c"), call)


@functools.cache
def _may_trace():
    harness.need_tool("strace")
    return subprocess.run(["strace", "true"], capture_output=True).returncode == 0


def need_timer():
    harness.need_64_bit_recorder()
    if os.uname().machine not in ("x86_64", "aarch64"):
        raise unittest.SkipTest("the timer sampler does not know this CPU")
    if not _may_trace():
        raise unittest.SkipTest("ptrace is denied")


def timer_command(arguments):
    """Short workloads need a high rate. Time in the kernel cannot be left out."""
    words = [str(word).replace("cpu-clock:u", "cpu-clock") for word in arguments]
    own = words[: words.index("--")] if "--" in words else words
    rate = () if {"-F", "-c"} & set(own) else ("-F", "2000")
    return (*denying("perf_event_open"), harness.program("kprof-record"), *rate, *words)


class OnTimer:
    """Goes in front of a class of cases. The target and the converter belong to the same user."""

    def setUp(self):
        need_timer()
        super().setUp()

    def _options(self, user, env, options):
        return super()._options(USER if user is None else user or None, env, options)

    def record(self, *arguments, **options):
        return self.run_command(*timer_command(arguments), **options)

    def start_recorder(self, *arguments, **options):
        options = {"stderr": subprocess.PIPE, "text": True, **options}
        return self.start(*timer_command(arguments), **options)

    def open_fifo(self, name="fifo"):
        reader = super().open_fifo(name)
        os.chown(self.dir / name, USER or -1, -1)
        return reader

    def tool(self, *command, **options):
        """It works in folders that the test has made."""
        return super().tool(*command, **{"user": 0, **options})

    def assert_hot(self, counts, *expected):
        """A stop that is on its way lands in the next system call, as the workloads' for the time."""
        super().assert_hot(counts - collections.Counter({"__vdso_clock_gettime": 10**9}), *expected)
