"""Other people's viewers load our outputs: make check-peers.

Each is sought on PATH, and then where Debian puts it.
"""

import glob
import json
import re
import shutil
import statistics

from harness import Case, binaries, workload


class Peers(Case):
    def tool(self, name, *patterns):
        found = [shutil.which(name), *(path for p in patterns for path in glob.glob(p))]
        return next(filter(None, found), None) or self.skipTest(f"{name} is not installed")

    def setUp(self):
        super().setUp()
        self.record("-g", "-e", "cpu-clock", "--", workload("inlined.c", "-g"))
        report = self.report("--folded", "folded", "--weight", "samples")
        self.samples = report["events"][0]["samples"]

    def test_flamegraph_pl(self):
        script = self.tool("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
        result = self.run_command("perl", script, "folded")
        self.assertEqual(result.stderr, "")
        self.assertIn(f"<title>all ({self.samples:,} samples, 100%)", result.stdout)
        self.assertIn("<title>innermost (", result.stdout)

    def test_hotspot(self):
        parser = self.tool("hotspot-perfparser", "/usr/lib/*/libexec/hotspot-perfparser")
        stats = self.run_command(parser, "--input", "perf.data", "--print-stats").stdout
        self.assertEqual(int(re.search(r"samples: (\d+)", stats)[1]), self.samples)
        parsed = self.run_command(parser, "--input", "perf.data", text=False).stdout
        for name in (b"innermost", b"host", b"_start"):
            self.assertIn(name, parsed)

    def test_samply(self):
        self.run_command(self.tool("samply"), "import", "perf.data", "-s", "-o", "profile.json")
        profile = json.loads((self.dir / "profile.json").read_text())
        (thread,) = (thread for thread in profile["threads"] if thread["samples"]["length"])
        self.assertEqual(thread["samples"]["length"], self.samples)
        ids = {library["name"]: library["codeId"] for library in profile["libs"]}
        self.assertEqual(ids["inlined"], binaries(self.report())["inlined"]["build_id"])
        stack, depth = statistics.mode(thread["samples"]["stack"]), 0
        while stack is not None:
            stack, depth = thread["stackTable"]["prefix"][stack], depth + 1
        ((ours, _),) = self.folded("--no-inline").most_common(1)
        self.assertEqual(depth, len(ours) - 1)
