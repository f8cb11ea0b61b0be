"""What the recorder saves while it is there: identities, binaries and JIT maps."""

import os
import pathlib
import shutil
import signal

import harness
import recorded
from harness import NOBODY
from recorded import puppet


class Binaries(recorded.RecordCase):
    def cached(self):
        return {path.read_bytes() for path in (self.home / ".debug").glob("**/elf")}

    def copy(self, source, name="app"):
        return shutil.copy(source, self.dir / name)

    def test_build_ids_of_any_length(self):
        for size in (8, 16, 20, 32):
            build_id = bytes(range(1, size + 1)).hex()
            program = puppet(f"-Wl,--build-id=0x{build_id}")
            run = self.recording("--", "sh", "-c", f"{program} spin=30; :")
            self.assertEqual(run.samples_in(program)[0].mapping.build_id, build_id[:40])
            self.assertIn(build_id, [identity.build_id for identity in run.identities.values()])

    def test_files_without_a_build_id_differ_when_rewritten_in_place(self):
        for flag in ("none", "0x" + "00" * 20):
            programs = [puppet(f"-Wl,--build-id={flag}", f"-DVARIANT={n}") for n in (1, 2)]
            script = "; ".join(f"cp {program} app; ./app spin=100 pause" for program in programs)
            recorder = self.start_dialogue(self.start_recorder, "--", "sh", "-c", script)
            for program in programs:
                self.expect(recorder, "paused")
                contents = pathlib.Path(program).read_bytes()
                harness.wait_until(lambda: contents in self.cached(), "it is cached")
                self.tell(recorder)
            self.finish(recorder)
            mappings = [sample.mapping for sample in self.load().samples_in("app")]
            self.assertEqual({mapping.build_id for mapping in mappings}, {None})
            self.assertEqual(len({mapping.mark for mapping in mappings}), 2)

    def test_a_file_that_changed_before_we_looked_gets_no_identity(self):
        first, second = (puppet("-Wl,--build-id=none", f"-DVARIANT={n}") for n in (1, 2))
        self.copy(first)
        script = (
            f"{puppet()} pause; ./app spin=30; sleep 0.05; cp -p {second} app; {puppet()} pause"
        )
        recorder = self.start_dialogue(
            self.start_recorder, "--self-contained", "--", "sh", "-c", script
        )
        self.expect(recorder, "paused")
        self.freeze(recorder)
        self.tell(recorder)
        self.expect(recorder, "paused")
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        run = self.load()
        self.assertTrue(run.samples_in("app"))
        self.assertNotIn("", [identity.build_id for identity in run.identities.values()])
        self.assertFalse(run.holds_file(second))

    def test_only_sampled_processes_have_their_files_cached(self):
        program, event = self.watchpoint()
        idle = puppet("-DVARIANT=1")
        run = self.recording("-e", event, "--", "sh", "-c", f"{idle}; {program} hit=1")
        self.assertIn(pathlib.Path(program).read_bytes(), self.cached())
        self.assertNotIn(pathlib.Path(idle).read_bytes(), self.cached())
        self.assertFalse(run.holds_file(program))
        self.assertEqual(len(run.files), 1, "only the vdso")

    def test_a_cache_that_fails_is_a_note(self):
        (self.dir / "file").write_text("")
        run = self.recording("--buildid-dir", "file/cache", "--", puppet(), "spin=30")
        self.assertEqual(self.said.count("not all binaries are cached"), 1)
        self.assertFalse(run.holds_file(puppet()))

    def test_the_cache_keeps_to_its_cap(self):
        self.record("--buildid-cache-size", "100K", "--", puppet(), "spin=30")
        self.assertTrue(0 < sum(map(len, self.cached())) <= 100 * 1024)

    def test_an_uncached_program_that_is_deleted_later_is_rescued(self, user=None):
        self.copy(puppet())
        script = "./app spin=100 pause; rm -f app"
        arguments = ("--no-buildid-cache", "--", "sh", "-c", script)
        recorder = self.start_dialogue(self.start_recorder, *arguments, user=user)
        self.expect(recorder, "paused")
        self.await_samples("app")
        self.finish(recorder)
        self.assertTrue(self.load().holds_file(puppet()))
        self.assertEqual(self.cached(), set())

    def test_the_same_for_a_plain_user(self):
        self.test_an_uncached_program_that_is_deleted_later_is_rescued(NOBODY)

    def test_a_program_deleted_before_we_attach(self, user=None):
        target = self.start_dialogue(
            self.start, self.copy(puppet()), "pause", "spin=99999", user=user
        )
        self.expect(target, "paused")
        (self.dir / "app").unlink()
        self.copy(puppet("-DVARIANT=1"))
        self.tell(target)
        run = self.recording("-p", target.pid, "--duration", "0.3", user=user)
        self.assertTrue(run.samples_in("app (deleted)"))
        self.assertTrue(run.holds_file(puppet()))

    def test_a_plain_user_reaches_a_deleted_program_too(self):
        self.test_a_program_deleted_before_we_attach(NOBODY)

    def test_a_program_in_a_memfd(self, user=None):
        recorder = self.start_dialogue(
            self.start_recorder, "--", puppet(), "memfd", "spin=50", "pause", user=user
        )
        self.await_samples("/memfd:copy (deleted)")
        self.finish(recorder)
        self.assertTrue(self.load().holds_file(puppet()))

    def test_a_memfd_of_a_plain_user(self):
        self.test_a_program_in_a_memfd(NOBODY)

    def test_a_container_brings_its_files_and_its_jit_map(self):
        self.need_namespaces()
        inner = puppet("-DVARIANT=1")
        script = f"exec 3<{inner}; mount -t tmpfs none /tmp; cat <&3 >/tmp/app; chmod +x /tmp/app;"
        script += "exec /tmp/app jit spin=50 pause 'append=10 20 inside\n'"
        unshare = ("unshare", "-mpf", "--mount-proc", "sh", "-c", script)
        recorder = self.start_dialogue(self.start_recorder, "--", *unshare)
        self.await_samples("/tmp/app")
        self.finish(recorder)
        run = self.load()
        self.assertTrue(run.holds_file(inner))
        self.assertEqual([note.bytes for note in run.of(recorded.JIT_LINES)], [b"10 20 inside\n"])

    def test_self_contained_holds_every_binary(self):
        run = self.recording("--self-contained", "--", puppet(), "spin=30")
        paths = {m.path for m in run.of(recorded.MMAP2) if m.path.startswith("/")}
        self.assertGreaterEqual(len(paths), 3)
        self.assertEqual([path for path in paths if not run.holds_file(path)], [])

    def test_a_binary_is_sent_without_waiting_for_the_rounds_end(self):
        options = ("-e", "cpu-clock:u", "--self-contained")
        blocks = self.recording(*options, "--", puppet(), "spin=30").blocks
        self.assertIn(recorded.ROUND,
                      blocks[blocks.index(recorded.FILE) : blocks.index(recorded.SAMPLES)])

    def test_root_copies_no_file_that_its_process_could_not_read(self):
        harness.need_perf_events(NOBODY)
        os.chmod(self.copy(puppet()), 0o711)
        target = self.start("./app", "spin=99999", user=NOBODY)
        run = self.recording("--self-contained", "-p", target.pid, "--duration", "0.2")
        self.assertTrue(run.samples_in("app"))
        self.assertFalse(run.holds_file(puppet()))
        self.assertNotIn(pathlib.Path(puppet()).read_bytes(), self.cached())

    def test_each_kind_of_vdso_is_sent_once(self):
        script = f"{puppet()} spin=30; {puppet('-m32')} spin=30 pause; {puppet()} spin=30"
        recorder = self.start_dialogue(self.start_recorder, "--", "sh", "-c", script)
        self.await_samples(puppet("-m32"))
        self.finish(recorder)
        run = self.load()
        self.assertEqual(sorted(image[4] for image in run.files.values()), [1, 2], "ELF classes")
        self.assertEqual(run.blocks.count(recorded.FILE), 2)
        marks = {m.build_id for m in run.of(recorded.MMAP2) if m.path == "[vdso]"}
        self.assertEqual(marks, {run.identities[key].build_id for key in run.files})

    def test_a_path_stays_as_it_is(self):
        name = os.fsdecode(b"a b\n\xff;c")
        target = self.start(self.copy(puppet(), name), "spin=99999")
        run = self.recording("-p", target.pid, "--duration", "0.2")
        self.assertEqual({s.comm for s in run.samples_in(name)}, {name})


class JitMaps(recorded.RecordCase):
    def start_runtime(self, *steps, **options):
        """Holds it before its first step; `self.map` is where its map goes."""
        recorder = self.start_dialogue(
            self.start_recorder, "--", puppet(), "pause", *steps, **options
        )
        self.map = pathlib.Path(f"/tmp/perf-{self.expect(recorder, 'paused')[0]}.map")
        self.map.unlink(missing_ok=True)
        self.addCleanup(self.map.unlink, missing_ok=True)
        return recorder

    def text(self):
        return b"".join(note.bytes for note in self.load().of(recorded.JIT_LINES))

    def test_whole_lines_arrive_during_the_run_and_at_exit(self, user=None):
        steps = ("jit", "append=1 2 one\r\n3 4 t", "pause", "append=wo\n5 6 half")
        recorder = self.start_runtime(*steps, user=user)
        self.tell(recorder)
        harness.wait_until(lambda: self.text() == b"1 2 one\r\n", "the first line is recorded")
        self.finish(recorder)
        self.assertEqual(self.text(), b"1 2 one\r\n3 4 two\n")
        first, second = self.load().of(recorded.JIT_LINES)
        self.assertTrue(first.time < first.other_time and first.time < second.time)

    def test_a_plain_users_map(self):
        self.test_whole_lines_arrive_during_the_run_and_at_exit(NOBODY)

    def test_a_rewritten_map_is_read_from_its_start(self):
        recorder = self.start_runtime("jit", "append=1 2 a\n", "pause", "rewrite=3 4 longer\n")
        self.tell(recorder)
        harness.wait_until(self.text, "the first line is recorded")
        self.finish(recorder)
        self.assertEqual(self.text(), b"1 2 a\n3 4 longer\n")

    def test_a_stale_map_is_ignored(self):
        recorder = self.start_runtime("jit", "spin=20")
        self.map.write_text("1 2 stale\n")
        os.utime(self.map, (1e9, 1e9))
        self.finish(recorder)
        self.assertEqual(self.text(), b"")

    def test_a_large_map_with_an_endless_line(self):
        lines = "".join(f"{n:x} 1 name{n}\n" for n in range(300000))
        recorder = self.start_runtime("jit")
        self.map.write_text("1 1 " + "x" * 3000000 + " 2 2 tail\n" + lines)
        self.finish(recorder)
        self.assertTrue(self.text() == lines.encode())

    def test_links_fifos_and_other_users_files_are_not_read(self):
        harness.need_root()
        secret = self.dir / "secret"
        secret.write_text("1 2 secret\n")

        def give_away():
            shutil.copy(secret, self.map)
            os.chown(self.map, NOBODY, NOBODY)

        for plant in (lambda: self.map.symlink_to(secret), lambda: os.mkfifo(self.map), give_away):
            recorder = self.start_runtime("jit")
            secret.touch()
            plant()
            self.finish(recorder)
            self.assertEqual(self.text(), b"")
