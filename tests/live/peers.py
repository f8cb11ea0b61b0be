"""Other people's viewers load our outputs: make check-peers.

Each is sought on PATH, and then where Debian puts it.
"""

import glob
import json
import re
import shutil

from harness import Case, workload


class Peers(Case):
    def tool(self, name, *patterns):
        found = [shutil.which(name), *(path for p in patterns for path in glob.glob(p))]
        return next(filter(None, found), None) or self.skipTest(f"{name} is not installed")

    def setUp(self):
        super().setUp()
        self.record("-g", "-e", "cpu-clock", "--", workload("inlined.c", "-g"))
        report = self.report("--folded", "folded", "--weight", "samples")
        self.samples = report["events"][0]["samples"]

    def check_graph(self, svg):
        self.assertIn(f"<title>all ({self.samples:,} samples, 100%)", svg)
        self.assertIn("<title>innermost (", svg)

    def test_flamegraph_pl(self):
        script = self.tool("flamegraph.pl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
        result = self.run_command("perl", script, "folded")
        self.assertEqual(result.stderr, "")
        self.check_graph(result.stdout)

    def test_inferno(self):
        result = self.run_command(self.tool("inferno-flamegraph"), "folded")
        self.assertEqual(result.stderr, "")
        self.check_graph(result.stdout)

    def test_hotspot(self):
        parser = self.tool("hotspot-perfparser", "/usr/lib/*/libexec/hotspot-perfparser")
        stats = self.run_command(parser, "--input", "perf.data", "--print-stats").stdout
        self.assertEqual(int(re.search(r"samples: (\d+)", stats)[1]), self.samples)
        parsed = self.run_command(parser, "--input", "perf.data", text=False).stdout
        for name in (b"innermost", b"host", b"_start"):
            self.assertIn(name, parsed)

    def test_samply(self):
        flags = ("--save-only", "--unstable-presymbolicate", "-o", "profile.json")
        self.run_command(self.tool("samply"), "import", "perf.data", *flags)
        threads = json.loads((self.dir / "profile.json").read_text())["threads"]
        self.assertEqual(sum(thread["samples"]["length"] for thread in threads), self.samples)
        names = json.loads(next(self.dir.glob("*.syms.json")).read_text())["string_table"]
        self.assertLessEqual({"host", "main", "_start"}, set(names))
