"""kprof-convert's command line, and what becomes of its files when something goes wrong."""

import os
import resource
import signal
import stat
import subprocess

import stream_builder as sb
from harness import NOBODY, TIMEOUT, Case, need_root, need_tool, program

OUTPUTS = {"-o": "perf.data", "--folded": "folded", "--flamegraph": "svg", "--pprof": "pprof"}
ALL_OUTPUTS = [word for pair in OUTPUTS.items() for word in pair]


def long_stream():
    """About 3 MB, of which the outputs that are written in passing are as large."""
    stream = sb.Stream()
    stream.comm(10, "app")
    for _ in range(500):
        stream.sample(10, 0x1000)
        stream.samples *= 100
        stream.round()
    return bytes(stream.end())


class Files(Case):
    def setUp(self):
        super().setUp()
        self.input = self.dir / "session.dat"
        self.input.write_bytes(bytes(sb.example()))
        self.input.chmod(0o644)

    def contents(self):
        return {p.name: p.read_bytes() for p in self.dir.iterdir() if p.is_file()}

    def leave_earlier_outputs(self):
        for name in (*OUTPUTS.values(), "perf.data.old"):
            (self.dir / name).write_text(f"the earlier {name}")
        return self.contents()


class Options(Files):
    def test_mistakes_are_named_and_nothing_is_written(self):
        for flags, message in (
            (["--bogus"], "--bogus: unknown option"),
            (["--top"], "--top: missing argument"),
            (["--top", "-1"], "--top: '-1'"),
            (["--by", "colour"], "not one of: comm, pid, tid, cmdline, cpu, time"),
            (["--weight", "kg"], "not one of: period, samples"),
            (["--time", "5"], "is not FROM,TO"),
            (["--time", "2,1"], "does not end after it starts"),
            (["--time", "1,soon"], "'soon'"),
            (["--pid", "me"], "--pid: 'me'"),
            (["--folded", ""], "--folded: the value is empty"),
            (["-o", "x", "--no-perf-data"], "contradict"),
            (["--dump", "--json"], "cannot go with --json"),
            (["-", "--diff", "-"], "only one of the recordings"),
            (["--folded", "x", "--pprof", "./x"], "two outputs go to './x'"),
            (["--folded", "perf.data"], "two outputs"),
            (["--folded", "-", "--pprof", "/dev/fd/1"], "two outputs"),
            (["-o", "./session.dat"], "would overwrite the input"),
            (["--flamegraph", "session.dat"], "a report would overwrite it"),
            (["--folded", "session.dat", "other.dat"], "session.dat is a recording"),
            (["--flamegraph", "-l"], "needs a file name before -l"),
            (["--diff", "--json"], "needs a file name before --json"),
        ):
            with self.subTest(flags):
                result = self.convert(*flags, status=2)
                self.assertIn(message, result.stderr)
                self.assertEqual((result.stdout, os.listdir(self.dir)), ("", ["session.dat"]))

    def test_case_and_spaces_in_values(self):
        self.assertEqual(self.report("--by", " PID "), self.report("--by=pid"))

    def test_an_output_on_standard_output_moves_the_summary(self):
        summary = self.convert("--folded", "folded").stdout
        for name in ("-", "/dev/stdout", "/dev/fd/1"):
            result = self.convert("--folded", name)
            self.assertEqual(
                (result.stdout, result.stderr), ((self.dir / "folded").read_text(), summary)
            )

    def test_any_outputs_may_be_thrown_away(self):
        self.assertIn("total", self.convert("-o", os.devnull, "--folded", os.devnull).stdout)
        result = self.convert("--folded", os.devnull, stdout=subprocess.DEVNULL)
        self.assertEqual(result.stderr, "")


class Outputs(Files):
    def test_perf_data_is_private_and_the_last_is_kept(self):
        (self.dir / "perf.data").write_text("earlier")
        self.convert("--flamegraph", "svg", umask=0o022)
        self.assertEqual((self.dir / "perf.data.old").read_text(), "earlier")
        modes = [stat.S_IMODE((self.dir / name).stat().st_mode) for name in ("perf.data", "svg")]
        self.assertEqual(modes, [0o600, 0o644])

    def test_an_input_with_the_default_outputs_name_is_spared(self):
        for name in ("perf.data", "perf.data.old"):
            (self.dir / name).write_bytes(self.input.read_bytes())
            before = self.contents()
            self.assertIn(f"{name} is the input", self.convert(name).stderr)
            self.assertEqual(self.contents(), before)

    def test_bad_inputs_touch_no_earlier_output(self):
        for name, data in {
            "empty": b"",
            "text": b"hello\n",
            "noise": bytes(range(256)),
            "stub": self.input.read_bytes()[:70],
        }.items():
            (self.dir / name).write_bytes(data)
        before = self.leave_earlier_outputs()
        for name, message in {
            "missing": "cannot open missing: No such file",
            "empty": "empty is empty",
            "text": "text is text, not a recording",
            "noise": "noise is not a recording",
            "stub": "stub is incomplete or damaged before it names its events",
            ".": "is a directory",
        }.items():
            self.assertIn(message, self.convert(name, *ALL_OUTPUTS, status=1).stderr)
            self.assertEqual(self.contents(), before)

    def test_what_a_user_may_not_read_or_write(self):
        self.assertIn("total", self.convert(user=NOBODY).stdout)
        self.assertIn(
            "cannot write /perf.data: Permission denied",
            self.convert("-o", "/perf.data", user=NOBODY, status=1).stderr,
        )
        self.input.chmod(0o600)
        self.assertIn(
            "cannot open session.dat: Permission denied", self.convert(user=NOBODY, status=1).stderr
        )

    def test_one_unwritable_output_stops_all(self):
        before = self.leave_earlier_outputs()
        self.assertIn("no/svg", self.convert("--flamegraph", "no/svg", status=1).stderr)
        self.assertIn("No space left", self.convert("--folded", "/dev/full", status=1).stderr)
        self.assertEqual(self.contents(), before)

    def test_under_sudo_every_file_is_the_callers(self):
        need_root()
        os.chown(self.home, NOBODY, NOBODY)
        self.convert(*ALL_OUTPUTS, env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
        made = [self.dir / name for name in OUTPUTS.values()] + list(self.home.rglob("*"))
        self.assertIn("elf", [path.name for path in made])
        self.assertEqual({(p.lstat().st_uid, p.lstat().st_gid) for p in made}, {(NOBODY, NOBODY)})

    def test_root_follows_no_other_users_symlink(self):
        need_root()
        (self.home / "precious").write_text("precious")
        for name, target in {"file": self.home / "precious", "folder": self.home}.items():
            (self.dir / name).symlink_to(target)
            os.lchown(self.dir / name, NOBODY, NOBODY)
        for option in OUTPUTS:
            for path in ("file", "folder/precious"):
                self.assertIn("root does not follow", self.convert(option, path, status=1).stderr)
        self.assertEqual((self.home / "precious").read_text(), "precious")

    def test_ones_own_symlink_stays_a_symlink(self):
        (self.dir / "link").symlink_to("target")
        self.convert("--folded", "link")
        self.assertTrue((self.dir / "link").is_symlink())
        self.assertIn("main;parse", (self.dir / "target").read_text())

    def test_a_closed_pipe_ends_quietly_and_spares_the_files(self):
        self.input.write_bytes(long_stream())
        self.convert("-o", "expected")
        for flags in ([], ["--json"], ["--dump"], ["--dump", "--no-perf-data"]):
            source, sink = os.pipe()
            os.close(source)
            self.assertEqual(self.convert(*flags, stdout=sink).stderr, "")
            os.close(sink)
            self.assertEqual(self.contents()["perf.data"], self.contents()["expected"])


class Faults(Files):
    def setUp(self):
        super().setUp()
        self.input.write_bytes(long_stream())

    def test_killed_halfway(self):
        before = self.leave_earlier_outputs()
        converter = self.start(program("kprof-convert"), "-", *ALL_OUTPUTS, stdin=subprocess.PIPE)
        converter.stdin.write(before["session.dat"][:-100])
        converter.stdin.flush()
        converter.kill()
        self.assertEqual(converter.wait(), -signal.SIGKILL)
        # Where files cannot be made without a name, hidden ones stay behind.
        self.assertEqual({k: v for k, v in self.contents().items() if k[0] != "."}, before)

    def test_the_file_size_limit(self):
        before = self.leave_earlier_outputs()
        for limit, flags in ((1 << 20, ALL_OUTPUTS), (1000, ["--no-perf-data", *ALL_OUTPUTS[2:]])):
            limits = (resource.RLIMIT_FSIZE, (limit, limit))
            result = self.convert(*flags, status=1, preexec_fn=lambda: resource.setrlimit(*limits))
            self.assertRegex(result.stderr, "cannot write (perf.data|svg): File too large")
            self.assertEqual(self.contents(), before)

    def test_a_full_disk(self):
        need_tool("unshare")
        (self.dir / "disk").mkdir()
        private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
        mount = "mount -t tmpfs -o size=1m none disk"
        if self.run_command(*private, mount, status=None).returncode:
            self.skipTest("a private mount is denied")
        script = f'{mount} && cd disk && echo earlier >perf.data; "$0" ../session.dat; echo $?; ls -A; cat perf.data'
        result = self.run_command(*private, script, program("kprof-convert"))
        self.assertIn("cannot write perf.data: No space left", result.stderr)
        self.assertEqual(result.stdout.split(), ["1", "perf.data", "earlier"])

    def test_converters_share_a_cache_and_an_output(self):
        stream = sb.Stream()
        apps = [sb.Binary(f"/example/app{i}", ["_start", *map(str, range(500))]) for i in range(20)]
        for pid, app in enumerate(apps, 10):
            stream.run(pid, "app", app)
            stream.sample(pid, app["7"])
        self.input.write_bytes(bytes(stream.end()))
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        for converter in [self.start(program("kprof-convert"), **pipes) for _ in range(6)]:
            self.assertEqual(
                (converter.communicate(timeout=TIMEOUT)[1], converter.returncode), (b"", 0)
            )
        cache = self.home / ".debug"
        for app in apps:
            link = cache / ".build-id" / app.build_id.hex()[:2] / app.build_id.hex()[2:]
            self.assertEqual((link / "elf").read_bytes(), app.image(stream.pack, False))
        self.assertEqual([*cache.rglob(".kprof-*"), *self.dir.glob(".kprof-*")], [])
        self.assertEqual(len(self.perf_counts()), len(apps))

    def test_a_recorded_path_cannot_lead_out_of_the_cache(self):
        stream, app = sb.Stream(), sb.Binary("/../../work/escaped", ["_start"])
        stream.run(10, "app", app)
        stream.sample(10, app["_start"])
        self.input.write_bytes(bytes(stream.end()))
        self.assertIn("_start", self.convert("-l").stdout)
        self.assertEqual(sorted(os.listdir(self.dir)), ["perf.data", "session.dat"])
