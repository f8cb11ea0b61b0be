"""Real recordings from perf and operf, in the folder that KPROF_CORPUS names."""

import collections
import csv
import os
import pathlib
import re

import foreign
import foreign_case
import harness


def without_modifiers(counts):
    merged = collections.defaultdict(lambda: (0, 0))
    for (event, binary), (samples, period) in counts.items():
        key = (event.split(":")[0], binary)
        merged[key] = (merged[key][0] + samples, merged[key][1] + period)
    return dict(merged)


class Corpus(foreign_case.Case):
    def recordings(self):
        """Each file, with its rows of expected.tsv."""
        if not os.environ.get("KPROF_CORPUS"):
            self.skipTest("KPROF_CORPUS is not set")
        folder = pathlib.Path(os.environ["KPROF_CORPUS"]).resolve()
        files = collections.defaultdict(list)
        with open(folder / "expected.tsv", newline="") as table:
            for row in csv.DictReader(table, delimiter="\t"):
                files[folder / row["file"]].append(row)
        self.assertTrue(files)
        return files.items()

    def check(self, counts, rows):
        if rows[0]["event"] == "*":
            self.assertEqual(sum(n for n, _ in counts.values()), int(rows[0]["samples"]))
            return
        expected = {(r["event"], r["binary"]): (int(r["samples"]), int(r["period"])) for r in rows}
        self.assertEqual(without_modifiers(counts), without_modifiers(expected))

    def test_counts_from_a_file_and_through_a_pipe(self):
        for seed, (path, rows) in enumerate(self.recordings()):
            with self.subTest(path.name):
                report = self.report("-l", path)
                self.assertTrue(report["complete"])
                self.check(harness.counts_by_binary(report), rows)
                written, data = self.output(), path.read_bytes()
                self.assertEqual(self.read_in_pieces(data, seed, len(data) // 50 | 1), report)
                self.assertEqual(self.output(), written)

    def test_perf_reads_the_same_counts_from_our_output(self):
        for path, rows in self.recordings():
            with self.subTest(path.name):
                self.convert(path)
                self.check(self.perf_counts(), rows)
                sizes = {len(body) % 8 for _, _, body in foreign.records_of(self.dir / "perf.data")}
                self.assertEqual(sizes, {0})

    def test_our_output_converts_to_the_same_counts_in_both_forms(self):
        for path, rows in self.recordings():
            with self.subTest(path.name):
                self.convert(path, "-o", "file.data")
                self.save(self.convert(path, "-o", "-", text=False).stdout, "pipe.data")
                for name in ("file.data", "pipe.data"):
                    self.check(harness.counts_by_binary(self.report(name)), rows)
                self.check(self.perf_counts("pipe.data"), rows)

    def header(self, path):
        """As perf prints it, without what is of the file's layout or is dropped by design."""
        text = self.perf("report", "-f", "--header-only", "-I", "-i", path).stdout
        text = re.sub(r"# (captured on|(data|feat) (offset|size)|contains AUX).*", "", text)
        text = re.sub(r" size = \d+,| (SAMPLE_TIME|AUXTRACE|COMPRESSED)\b", "", text)
        times = re.findall(r"time of \w+ sample : (\S+)", text)
        lines = [line for line in text.splitlines() if line]
        return [line for line in lines if not re.match("# (time of|sample duration)", line)], times

    def test_the_header_is_the_inputs(self):
        for path, _ in self.recordings():
            if path.name.startswith("perf.data") and "piped" not in path.name:
                with self.subTest(path.name):
                    self.convert(path)
                    (ours, times), (theirs, _) = self.header("perf.data"), self.header(path)
                    self.assertIn("# event : ", "\n".join(theirs))
                    self.assertEqual(ours, theirs)
                    samples = self.perf_lines("time", "-G", "--no-itrace", path=path)
                    found = sorted((time.rstrip(":") for time, in samples), key=float)
                    self.assertEqual(times, [found[0], found[-1]])
