"""--firefox, as the Firefox Profiler's own code reads it: its command-line form, from .ci/node."""

import gzip
import json
import shutil
import unittest

import stream_builder as sb
from harness import TESTS, Case, need_tool, wait_until, workload

PROFILER = TESTS.parent / ".ci/node/node_modules/.bin/profiler-cli"


class Firefox(Case):
    def load(self, *arguments):
        need_tool("node")
        if not PROFILER.exists():
            raise unittest.SkipTest("profiler-cli is not installed: run npm ci in .ci/node")
        self.convert("--no-perf-data", "--firefox", "profile.json.gz", *arguments)
        self.env.update(PROFILER_CLI_SESSION_DIR=str(self.home), PROFILER_CLI_NO_SYMBOLICATE="1")
        self.addCleanup(self.run_command, PROFILER, "stop", "--all")
        # It gives its daemon half a second to start, which a busy machine may miss.
        loading = self.tell("load", "profile.json.gz", status=None)
        if loading.returncode:
            self.assertIn("still starting", loading.stderr)
            wait_until(lambda: not self.tell("status", status=None).returncode, "it has loaded")
        return self.ask("thread", "list")["threads"]

    def tell(self, *words, status=0):
        return self.run_command(PROFILER, *words, "--session", "test", status=status)

    def ask(self, *words):
        return json.loads(self.tell(*words, "--json").stdout)

    def functions(self, thread):
        return self.ask("thread", "functions", "--thread", thread["threadHandle"])["functions"]

    def test_each_thread_and_event_has_our_functions(self):
        (self.dir / "session.dat").write_bytes(bytes(sb.example()))
        threads = {thread["name"]: thread for thread in self.load()}
        for name, tid, event, unit in (("app", 10, 0, sb.MS), ("tool (page-faults)", 20, 1, 1)):
            rows = self.report("--no-perf-data", "-l", "--tid", tid)["events"][event]["functions"]
            ours = [(r["name"], r["period"] / unit, r["total_period"] / unit) for r in rows]
            theirs = [
                (row["name"], row["selfSamples"], row["totalSamples"])
                for row in self.functions(threads[name])
                if row["name"] != "[truncated]"
            ]
            self.assertEqual(theirs[0], ours[0])
            self.assertCountEqual(theirs, ours)
        self.assertEqual((threads["worker"]["pid"], threads["worker"]["tid"]), ("10", 11))

    def test_inlined_frames_and_lines(self):
        need_tool("gcc")
        shutil.copy(TESTS.parent / "doc/examples/words.c", self.dir)
        self.run_command("gcc", "-O2", "-g", "-o", "words", "words.c")
        self.record("-g", "--", "./words", input="".join(f"{n}\n" for n in range(12000)))
        (thread,) = self.load("--weight", "samples")
        functions = {row["name"]: row for row in self.functions(thread)}
        event = self.report("--no-perf-data", "-l", "--lines")["events"][0]
        hottest = event["functions"][0]
        self.assertEqual(next(iter(functions)), hottest["name"])
        self.assertEqual(functions[hottest["name"]]["totalSamples"], hottest["total_samples"])
        tree = self.tell("thread", "samples-top-down").stdout
        self.assertIn("words!add_word (inl)", tree)

        profile = json.loads(gzip.decompress((self.dir / "profile.json.gz").read_bytes()))
        shared, samples = profile["shared"], profile["threads"][0]["samples"]
        frames = [shared["stackTable"]["frame"][stack] for stack in samples["stack"]]
        own = functions["add_word"]["functionIndex"]
        table = shared["frameTable"]
        lines = [row for row in event["lines"] if row["function"] == "add_word"]
        self.assertCountEqual(
            [table["line"][frame] for frame in frames if table["func"][frame] == own],
            [row["line"] for row in lines for _ in range(row["samples"])],
        )

    def test_waits_are_markers_with_stacks(self):
        self.record("--off-cpu", "--", workload("waits.c"), "three")
        threads = self.load()
        waits = self.report("--no-perf-data", "-l")["events"][1]
        self.assertEqual(sum(thread["markerCount"] for thread in threads), waits["samples"])
        longest = waits["longest_waits"][0]
        handle = next(t["threadHandle"] for t in threads if t["tid"] == longest["tid"])
        marker = self.ask("thread", "markers", "--thread", handle)["byType"][0]["topMarkers"][0]
        self.assertAlmostEqual(marker["duration"], (longest["to_ns"] - longest["from_ns"]) / 1e6, 2)
        stack = self.tell("marker", "stack", marker["handle"])
        self.assertIn("waits!on_", stack.stdout)

    def test_it_is_gzipped_by_its_name_and_names_stay_text(self):
        names = [b'quote"\\\n', b"bad\xff"]
        stream, app = sb.Stream(), sb.Binary("/app", names)
        stream.run(10, "app", app)
        for name in names:
            stream.sample(10, app[name])
        (self.dir / "session.dat").write_bytes(bytes(stream.end()))
        for path in ("a.json", "a.json.gz"):
            self.convert("--no-perf-data", "--firefox", path)
        plain = (self.dir / "a.json").read_bytes()
        self.assertEqual(gzip.decompress((self.dir / "a.json.gz").read_bytes()), plain)
        self.assertEqual(json.loads(plain)["shared"]["stringArray"][:2], ['quote"\\\n', "bad\\xff"])
