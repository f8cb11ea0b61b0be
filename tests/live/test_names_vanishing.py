"""Binaries that are gone before the recorder or the converter gets to them."""

import shutil
import signal
import subprocess

import harness
import recorded
from harness import NOBODY, workload
from recorded import puppet


class Vanishing(recorded.RecordCase):
    def assert_hot(self, stacks, *callers):
        """That the samples of a puppet's spin() or a library's hot() have complete stacks."""
        hot = {stack: count for stack, count in stacks.items() if callers[-1] in stack}
        self.assertGreater(sum(hot.values()), 50, stacks)
        for stack in hot:
            self.assertEqual(stack[1], "_start")
            self.assertIn(";".join(callers), ";".join(stack))

    def test_a_library_that_is_deleted_at_once_is_read_from_memory(self):
        harness.need_64_bit_recorder()
        for flags in ((), ("-Wl,--build-id=none",), ("-fuse-ld=lld",)):
            library = workload("unpacker.c", "-DLIBRARY", "-shared", "-fPIC", *flags)
            command = ("-g", "--", workload("unpacker.c"), library)
            recorder = self.start_dialogue(self.start_recorder, *command, user=NOBODY)
            self.expect(recorder, "paused")
            self.freeze(recorder)
            self.tell(recorder)
            self.expect(recorder, "paused")
            recorder.send_signal(signal.SIGCONT)
            harness.wait_until(
                lambda: any("unpacked" in m.path for m in self.load().of(recorded.MMAP2)),
                "the mapping is recorded",
            )
            self.finish(recorder)
            self.assert_hot(self.folded(user=NOBODY), "main", "hot")
            self.assertNotIn(b"s3cr3t", b"".join(self.load().files.values()))
            self.assertEqual(list(self.home.glob(".debug/**/unpacked.so")), [])

    def test_a_program_deleted_before_a_late_reader_of_the_pipe_starts(self):
        (self.dir / "file").write_text("")
        for cache in ("--no-buildid-cache", "--buildid-dir=file/unusable"):
            shutil.copy(puppet(), self.dir / "app")
            arguments = ("-g", cache, "-o", "-", "--", "sh", "-c", "./app spin=100; rm app")
            with open(self.dir / "piped", "wb") as piped:
                tee = self.start("cat", stdin=subprocess.PIPE, stdout=piped)
            self.record(*arguments, stdout=tee.stdin)
            tee.communicate()
            late = self.start("cat", "piped", stdout=subprocess.PIPE)
            self.assert_hot(self.folded("--no-buildid-cache", "-", stdin=late.stdout), "spin")

    def test_a_small_cache_does_not_evict_what_the_recording_needs(self):
        names = [f"app{number}" for number in range(8)]
        for number, name in enumerate(names):
            shutil.copy(puppet(f"-DVARIANT={number % 3}"), self.dir / name)
        limit = 3 * (self.dir / names[0]).stat().st_size
        script = "; ".join(f"./{name} spin=20" for name in names) + "; sleep 0.1"
        said = self.record("--buildid-cache-size", limit, "--", "sh", "-c", script).stderr
        self.assertIn("not all binaries fit the cache", said)
        for name in names:
            (self.dir / name).unlink()
        for _ in range(2):
            report = self.report("-l", "--top", "0")
            self.assertEqual([n for n in names if "spin" not in harness.symbols(report, n)], [])
