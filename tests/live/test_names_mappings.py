"""Names for code that is not mapped from the start of its own file, and for want of resources."""

import os
import pathlib
import resource

import recorded
from harness import is_sanitized, workload
from naming import NO_CACHE, UNKNOWN, NamesCase, named

PAGE = 4096


class Mappings(NamesCase):
    def remapped(self, *flags):
        return workload("remapped.c", "-fno-toplevel-reorder", *flags)

    def assert_moved(self):
        stack = self.folded().most_common(1)[0][0]
        self.assertEqual((stack[1], stack[-2:]), ("_start", ("run", "hot_moved")))

    def test_code_that_was_moved_keeps_its_names(self):
        self.sample("-g", "--", self.remapped(), "moved")
        self.assert_moved()

    def test_code_that_was_moved_before_we_came(self):
        for flags in ((), ("-fuse-ld=lld",)):
            with self.subTest(flags):
                target = self.start_dialogue(self.start, self.remapped(*flags), "moved", "wait")
                self.expect(target, "moved")
                recorder = self.start_recorder("-e", "cpu-clock:u", "-g", "-p", str(target.pid))
                self.await_file()
                self.tell(target)
                self.finish(recorder)
                self.assert_moved()
                os.unlink(self.dir / "session.dat")

    def test_other_code_at_that_address_has_no_name(self):
        self.sample("--", self.remapped(), "replaced")
        counts = self.names(None)
        self.assert_hot(counts, UNKNOWN)

    def archive(self, lead):
        """Returns where the two libraries start."""
        contents, starts = lead, []
        for name in ("hot_first", "hot_second"):
            library = workload("remapped.c", f"-DLIBRARY={name}", "-shared", "-fPIC", f"-Wl,-e,{name}")
            contents += bytes(-len(contents) % PAGE)
            starts.append(str(len(contents)))
            contents += pathlib.Path(library).read_bytes()
        (self.dir / "app.apk").write_bytes(contents)
        return starts

    def test_libraries_in_an_archive(self):
        for options in ((), (NO_CACHE,), (NO_CACHE, "--self-contained")):
            with self.subTest(options):
                starts = self.archive(b"PK\3\4")
                self.sample("-g", *options, "--", self.remapped(), "archive", "app.apk", *starts)
                if options != (NO_CACHE,):
                    os.unlink(self.dir / "app.apk")
                hot = {stack[1:2] + stack[-2:] for stack, _ in self.folded().most_common(2)}
                self.assertEqual(hot, {("_start", "run", "hot_first"), ("_start", "run", "hot_second")})

    def test_a_library_after_the_end_of_another(self):
        starts = self.archive(pathlib.Path(named("hot_other")).read_bytes())
        self.sample("--", self.remapped(), "archive", "app.apk", starts[1])
        self.assert_hot(self.names("app.apk"), "hot_second")

    def test_a_lack_of_resources_is_not_blamed_on_the_binary(self):
        self.install(named("hot_one"))
        os.truncate(self.dir / "app", 1 << 30)
        self.sample(NO_CACHE, "--", "./app", "spin")
        limits = [(resource.RLIMIT_NOFILE, count, "open files") for count in range(4, 10)]
        if not is_sanitized():
            limits.append((resource.RLIMIT_AS, 1 << 29, "out of memory"))
        for limit, value, cause in limits:
            result = self.convert("-l", "--no-perf-data", status=None, **recorded.limited(limit, value))
            self.assertIn(cause if result.returncode else "hot_one", result.stderr + result.stdout)
