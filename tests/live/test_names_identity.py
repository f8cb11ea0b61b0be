"""A name comes only from the file that ran, whatever has become of it and of its process."""

import collections
import os
import subprocess

import harness
from harness import NOBODY, binaries, symbols
from naming import NO_CACHE, NO_ID, SHARED, UNKNOWN, NamesCase, named

IDS = {"an id": (), "no id": (NO_ID,)}
FORCED_ID = "-Wl,--build-id=0x" + "5a" * 20


class Files(NamesCase):
    def rows(self, report):
        return [row for row in report["events"][0]["binaries"] if row["path"].endswith("/app")]

    def test_ids_of_every_length(self):
        for size in (8, 16, 20, 32):
            with self.subTest(size):
                # They differ only in their last byte.
                ran, other = (bytes([*range(1, size), last]).hex() for last in (0xAA, 0xBB))
                self.install(named("hot_old", f"-Wl,--build-id=0x{ran}"))
                self.sample("--", "./app", "spin", "pause")
                self.install(named("hot_new", f"-Wl,--build-id=0x{other}"))
                report = self.report("-l")
                self.assertEqual(binaries(report)["app"]["build_id"], ran)
                self.assert_hot(symbols(report, "app"), "hot_old")
                self.assertNotIn("hot_new", self.names("app", NO_CACHE))

    def test_an_id_of_zeros_is_none(self):
        zeros = "-Wl,--build-id=0x" + "00" * 20
        self.install(named("hot_old", zeros))
        self.sample(NO_CACHE, "--", "./app", "spin")
        report = self.report("-l")
        self.assertIsNone(binaries(report)["app"]["build_id"])
        self.assert_hot(symbols(report, "app"), "hot_old")
        self.install(named("hot_new", zeros))
        self.assert_nameless(self.names("app"))

    def changes(self, new):
        app = self.dir / "app"

        def keep_times():
            times = app.stat()
            self.install(new)
            os.utime(app, ns=(times.st_atime_ns, times.st_mtime_ns))

        return {"rebuilt": lambda: (app.unlink(), self.install(new)),
                "replaced": lambda: os.rename(self.install(new, "next"), app),
                "overwritten": lambda: self.install(new),
                "overwritten with its times kept": keep_times,
                "deleted": app.unlink}

    def test_changed_after_the_run(self):
        for kind, flags in IDS.items():
            for how, change in self.changes(named("hot_new", *flags)).items():
                with self.subTest(kind=kind, how=how):
                    self.install(named("hot_old", *flags))
                    self.sample("--", "./app", "spin")
                    change()
                    self.assert_hot(self.names("app"), "hot_old")
                    self.assert_nameless(self.names("app", NO_CACHE))
                    why = "is not here" if how == "deleted" else "not the one that ran"
                    note = rf"No names for \d+\.\d% of the samples, in \S+/app: [^.]*{why}"
                    self.assertRegex(self.summary("-l", NO_CACHE), note)

    def test_overwritten_at_once_with_its_times_kept(self):
        old, new = (named(hot, NO_ID) for hot in ("hot_old", "hot_new"))
        script = f"cp -p {old} app; ./app spin; cp {new} app; touch -r {old} app"
        self.sample(NO_CACHE, "--", "sh", "-c", script)
        self.assertNotIn("hot_new", self.names("app"))

    def check_two_at_one_path(self, flags, between, *options):
        old, new = named("hot_old", *flags), named("hot_new", *flags)
        script = f"cp {old} app; ./app spin pause; {between}; cp {new} app; ./app spin"
        recorder = self.start_sampling("-o", "session.dat", *options, "--", "sh", "-c", script)
        self.expect(recorder, "paused")
        self.await_enough("/app")
        self.finish(recorder)
        rows = self.rows(self.report("-l"))
        (self.dir / "session.dat").unlink()
        return sorted(row["symbols"][0]["name"] for row in rows)

    def test_two_files_at_one_path(self):
        for kind, flags in IDS.items():
            for between, options in (("rm app", ()), ("rm app", (NO_CACHE,)), (":", ())):
                with self.subTest(kind=kind, between=between, options=options):
                    names = self.check_two_at_one_path(flags, between, *options)
                    self.assertEqual(names, ["hot_new", "hot_old"])

    def test_overwritten_during_the_run_with_no_cache(self):
        for kind, flags in IDS.items():
            with self.subTest(kind):
                names = self.check_two_at_one_path(flags, ":", NO_CACHE)
                self.assertEqual(names, [UNKNOWN, "hot_new"])

    def test_emptied_while_it_is_converted(self):
        self.sample(NO_CACHE, "-c", "20000", "--", self.install(named("hot_old")), *["spin"] * 5)
        convert = (harness.program("kprof-convert"), NO_CACHE, "--dump")
        before = self.run_command(*convert).stdout.splitlines(keepends=True)
        # The converter stands still while its long output is not read.
        converter = self.start_dialogue(self.start, *convert, stderr=subprocess.PIPE)
        self.assertTrue(any("hot_old" in line for line in converter.stdout))
        (self.dir / "app").write_bytes(b"")
        rest = converter.stdout.readlines()
        self.finish(converter)
        self.assertGreater(len(rest), 1000)
        self.assertEqual(rest, before[-len(rest) :])

    def test_perf_tells_two_files_at_one_path_apart(self):
        self.check_two_at_one_path((), "rm app")
        # perf report would add up functions that have one address and one path.
        names = self.perf("script", "-F", "ip,sym", "--comm", "app").stdout.split()[1::2]
        self.assert_hot(collections.Counter(names), "hot_old", "hot_new")

    def test_deleted_while_it_runs(self):
        for user in (None, NOBODY):
            for kind, flags in IDS.items():
                with self.subTest(user=user, kind=kind):
                    self.install(named("hot_old", *flags))
                    name = f"{user}-{len(flags)}.dat"
                    command = ("./app", "pause", "spin", "pause")
                    recorder = self.start_sampling(NO_CACHE, "-o", name, "--", *command, user=user)
                    self.expect(recorder, "paused")
                    os.rename(self.install(named("hot_new", *flags), "next"), self.dir / "app")
                    self.tell(recorder)
                    self.expect(recorder, "paused")
                    self.await_enough("/app", session=name)
                    self.finish(recorder)
                    self.assert_hot(self.names("app", NO_CACHE, name), "hot_old")

    def test_a_program_in_a_memfd(self):
        command = (named("hot_loader"), f"memfd={named('hot_memory')}")
        recorder = self.start_sampling(NO_CACHE, "--", *command)
        self.await_enough("memfd:copy")
        self.finish(recorder)
        self.assert_hot(self.names("memfd:copy", NO_CACHE), "hot_memory")

    def test_namespaces_that_have_ended(self):
        self.need_namespaces()
        (self.dir / "bin").mkdir()
        for kind, flags in IDS.items():
            with self.subTest(kind):
                self.install(named("hot_host", *flags), "bin/app")
                script = f"mount -t tmpfs none bin; cp {named('hot_guest', *flags)} bin/app; "
                unshare = ("unshare", "-mpf", "--mount-proc", "sh", "-c")
                recorder = self.start_sampling("--", *unshare, script + "bin/app spin pause")
                self.expect(recorder, "paused")
                self.await_enough("/app")
                self.finish(recorder)
                self.assert_hot(self.names("app", NO_CACHE), "hot_guest")
                (self.dir / "session.dat").unlink()

    def test_self_contained_needs_no_binary_and_no_cache(self):
        self.install(named("hot_app", NO_ID))
        self.install(named("hot_lib", *SHARED), "lib.so")
        libc = self.tool("gcc", "-print-file-name=libc.so.6").strip()
        self.install(libc, "libc.so.6")
        command = ("env", "LD_LIBRARY_PATH=.", "./app", "spin", "dl=./lib.so")
        self.sample("--self-contained", NO_CACHE, "-g", "-F", "4000", "--", *command)
        for name in ("app", "lib.so", "libc.so.6"):
            (self.dir / name).unlink()
        self.assert_hot(self.names(None, "--comm", "app", NO_CACHE), "hot_app", "hot_lib")
        stacks = [s for s in self.folded("--no-inline", NO_CACHE) if s[-1].startswith("hot_")]
        self.assertEqual({(s[1], *s[-3:]) for s in stacks},
                         {("_start", "main", "enter", "hot_app"),
                          ("_start", "call_library", "enter", "hot_lib")})

    def test_perfs_recording_without_ids_is_unverified(self):
        harness.need_perf_events()
        self.install(named("hot_old", NO_ID))
        self.perf("record", "-N", "-e", "cpu-clock:u", "-o", "theirs", "./app", "spin")
        self.assert_hot(self.names("app", "theirs"), "hot_old")
        self.assertRegex(self.summary("-l", "theirs"), r"Names in \S*/app.* are unverified")


class OneIdForTwoBuilds(NamesCase):
    def pairs(self):
        """The second of a pair has other names in the same places, or its code elsewhere."""
        old = named("hot_old", FORCED_ID)
        return [(old, named("hot_new", FORCED_ID)),
                (old, named("hot_new", FORCED_ID, "-falign-functions=256"))]

    def test_rebuilt_and_recorded_again(self):
        for old, new in self.pairs():
            self.sample("-o", "old.dat", "--", self.install(old), "spin")
            self.sample("-o", "new.dat", "--", self.install(new), "spin")
            self.assert_nameless(self.names("app", NO_CACHE, "old.dat"))
            self.assertIn("not the one that ran", self.summary("-l", NO_CACHE, "old.dat"))
            (self.dir / "app").unlink()
            self.assert_hot(self.names("app", "old.dat"), "hot_old")
            self.assert_hot(self.names("app", "new.dat"), "hot_new")

    def test_both_in_one_run(self):
        for old, new in self.pairs():
            script = f"cp {old} app; ./app spin pause; rm app; cp {new} app; ./app spin"
            recorder = self.start_sampling("--", "sh", "-c", script)
            self.expect(recorder, "paused")
            self.await_enough("/app")
            self.finish(recorder)
            self.assert_hot(self.names("app"), "hot_old", "hot_new")
            for name in ("app", "session.dat"):
                (self.dir / name).unlink()

    def test_the_other_is_in_the_cache_under_another_path(self):
        for old, new in self.pairs():
            self.sample("--", self.install(new, "other"), "spin")
            self.sample(NO_CACHE, "--", self.install(old), "spin")
            (self.dir / "app").unlink()
            self.assert_nameless(self.names("app"))

    def test_the_debug_file_of_the_other(self):
        old, new = self.pairs()[1]
        self.tool("strip", self.install(old))
        self.sample("--", "./app", "spin")
        debug = self.dir / "root/.build-id/5a" / ("5a" * 19 + ".debug")
        debug.parent.mkdir(parents=True)
        self.tool("objcopy", "--only-keep-debug", new, debug)
        self.assert_stripped(self.names("app", "--symfs", "root"))
        self.tool("objcopy", "--only-keep-debug", old, debug)
        self.assert_hot(self.names("app", "--symfs", "root"), "hot_old")

    def test_a_copy_is_the_same_build(self):
        self.sample(NO_CACHE, "--", self.install(named("hot_old")), "spin")
        os.utime(self.dir / "app", (1e9, 1e9))
        self.assert_hot(self.names("app"), "hot_old")
        self.tool("strip", "--strip-debug", "app")
        self.assert_hot(self.names("app"), "hot_old")

    def test_stripped_and_recorded_again(self):
        self.sample("-o", "old.dat", "--", self.install(named("hot_old")), "spin")
        self.tool("strip", "app")
        self.sample("--", "./app", "spin")
        self.assert_hot(self.names("app", "old.dat"), "hot_old")


class Cache(NamesCase):
    def test_perf_finds_our_copy(self):
        self.install(named("hot_old"))
        self.sample("--", "./app", "spin")
        self.install(named("hot_new"))
        self.convert()
        self.assert_hot(self.perf_names("app"), "hot_old")
        harness.need_tool("objdump")
        listing = self.perf("annotate", "--stdio", "-s", "hot_old").stdout
        self.assertIn("<hot_old>:", listing)
        self.assertNotIn("hot_new", listing)

    def test_perf_finds_what_came_in_the_stream(self):
        self.sample("--self-contained", NO_CACHE, "--", self.install(named("hot_old")), "spin")
        self.install(named("hot_new"))
        self.convert("--buildid-dir", "elsewhere")
        self.assert_hot(self.perf_names("app", "--buildid-dir", "elsewhere"), "hot_old")

    def test_perfs_own_link_is_not_trusted_after_a_write_in_place(self):
        self.install(named("hot_old"))
        self.perf("buildid-cache", "--add", "app")
        self.sample("--", "./app", "spin")
        self.install(named("hot_new"))
        self.assert_hot(self.names("app"), "hot_old")

    def test_the_cap_evicts_ours_and_spares_perfs(self):
        self.perf("buildid-cache", "--add", self.install(named("hot_perf"), "theirs"))
        static = ("-static", "-DSTATIC")
        cap = os.path.getsize(named("hot_old", *static)) * 3 // 2
        for hot in ("hot_old", "hot_new"):
            app = self.install(named(hot, *static), hot)
            self.sample("--buildid-cache-size", cap, "-o", f"{hot}.dat", "--", app, "spin")
            os.unlink(app)
        self.assert_hot(self.names("hot_new", "hot_new.dat"), "hot_new")
        self.assert_nameless(self.names("hot_old", "hot_old.dat"))
        kept = {path.parent.parent.name for path in self.home.glob(".debug/**/elf")}
        self.assertEqual(kept, {"theirs", "hot_new"})


class Processes(NamesCase):
    def test_another_library_at_the_same_address(self):
        steps = [f"dl={self.install(named(hot, *SHARED), hot)}" for hot in ("hot_one", "hot_two")]
        if len(set(self.run_command(named("hot_loader"), *steps).stdout.split())) > 1:
            self.skipTest("this loader does not use an address again")
        first, second = self.sample("--", named("hot_loader"), *steps).stdout.split()
        self.assertEqual(first, second)
        for hot in ("hot_one", "hot_two"):
            self.assert_hot(self.names(hot), hot)

    def test_fork_without_exec(self):
        self.sample("--", named("hot_one"), "fork", "fork", "spin")
        self.assert_hot(self.names(None), "hot_one")

    def test_exec_from_a_thread(self):
        after = self.install(named("hot_two", "-no-pie"), "after")
        self.sample("--", self.install(named("hot_one", "-no-pie")), "spin", f"exec={after}")
        self.assert_hot(self.names(None, "--comm", "app"), "hot_one")
        self.assert_hot(self.names(None, "--comm", "after"), "hot_two")

    def test_a_pid_used_again(self):
        self.need_namespaces()
        if not os.path.exists("/proc/sys/kernel/ns_last_pid"):
            self.skipTest("this kernel cannot be told the next pid")
        # The second has the pid of a program with the same addresses, and no exec of its own.
        self.install(named("hot_one", "-no-pie"), "one")
        self.install(named("hot_two", "-no-pie"), "two")
        next_pid = "echo {} >/proc/sys/kernel/ns_last_pid"
        script = f"{next_pid.format(500)}; ./one spin; {next_pid.format(499)}; ./two fork spin; :"
        recorder = (harness.program("kprof-record"), "-e", "cpu-clock:u", NO_CACHE)
        harness.need_perf_events()
        self.run_command("unshare", "-pf", "--mount-proc", *recorder, "--", "sh", "-c", script)
        report = self.report("-l", "--pid", "501")
        self.assert_hot(symbols(report, "one"), "hot_one")
        self.assert_hot(symbols(report, "two"), "hot_two")

    def test_a_process_older_than_the_recording(self):
        for kind, flags in IDS.items():
            for target in ("-p", "-a"):
                with self.subTest(kind=kind, target=target):
                    if target == "-a":
                        harness.need_root()
                    self.install(named("hot_old", *flags))
                    old = self.start_dialogue(self.start, "./app", "pause", *["spin"] * 5000)
                    self.expect(old, "paused")
                    os.rename(self.install(named("hot_new", *flags), "next"), self.dir / "app")
                    self.tell(old)
                    which = ("-p", old.pid) if target == "-p" else ("-a",)
                    recorder = self.start_sampling(NO_CACHE, *which)
                    self.await_enough(str(self.dir / "app"))
                    recorder.terminate()
                    self.finish(recorder)
                    old.kill()
                    self.assert_hot(self.names("app", "--pid", old.pid), "hot_old")
                    (self.dir / "session.dat").unlink()
