"""The fuzz targets without libFuzzer: on their seeds, on kept inputs, and on seeded mutations."""

import functools
import json
import pathlib
import random

import foreign_case
import harness
from fuzz import seeds

KEPT = pathlib.Path(__file__).resolve().parent / "kept"
REPLAY = harness.BUILD / "tests" / "fuzz" / "replay"
MUTANTS = 150


@functools.cache
def furnished():
    folder = harness.shared_folder() / "fuzz"
    return folder, seeds.furnish(folder)


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        at = rng.randrange(len(data) + 1)
        size = rng.choice((1, 1, 2, 4, 8))
        value = rng.choice((rng.randbytes(size), bytes(size), b"\xff" * size))
        data[at : at + (size if rng.random() < 0.9 else rng.randrange(64))] = value
    return bytes(data)


class Replay(foreign_case.Case):
    def replay(self, target, paths):
        """Returns the paths that the target accepted."""
        command = (REPLAY, target, *paths)
        result = self.run_command(*command, cwd=furnished()[0], status=None)
        self.assertEqual(result.returncode, 0, result.stderr[-4000:])
        return [path for path in paths if f"accepted {path}\n" in result.stderr]

    def test_every_seed_is_accepted(self):
        for target, paths in furnished()[1].items():
            with self.subTest(target):
                self.assertEqual(self.replay(target, paths), paths)

    def test_inputs_that_once_did_harm(self):
        for folder in sorted(KEPT.iterdir()):
            with self.subTest(folder.name):
                self.replay(folder.name, sorted(folder.iterdir()))

    def test_mutated_seeds(self):
        for target, paths in furnished()[1].items():
            rng = random.Random(target)
            mutants = [mutate(rng.choice(paths).read_bytes(), rng) for _ in range(MUTANTS)]
            with self.subTest(target):
                files = [self.save(data, f"{target}-{i}") for i, data in enumerate(mutants)]
                self.assertTrue(self.replay(target, files))

    def check_chunking(self, data, seed, *options):
        def outputs():
            return self.output(), (self.dir / "folded").read_bytes()

        options += ("--symfs", furnished()[0] / "root", "--no-buildid-cache", "--folded", "folded")
        whole = self.convert("--json", "-l", *options, self.save(data), status=None)
        self.assertIn(whole.returncode, (0, 3))
        expected = outputs()
        piped = self.read_in_pieces(data, seed, 9 + seed * 17, *options, status=whole.returncode)
        self.assertEqual(piped, json.loads(whole.stdout))
        self.assertEqual(outputs(), expected)

    def test_any_chunking_gives_the_same_output(self):
        for target in ("kprof", "perf", "operf", "akaros"):
            for seed, path in enumerate(furnished()[1][target]):
                data = path.read_bytes()
                if target == "kprof":
                    data = self.run_command(REPLAY, "seal", path, text=False).stdout
                with self.subTest(target=target, seed=path.name):
                    self.check_chunking(data, seed, "--input-format", target)
