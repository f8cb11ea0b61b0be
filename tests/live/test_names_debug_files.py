"""Names and inlined functions from wherever a stripped program's debug information has gone."""

import http.server
import os
import shutil
import threading

import recorded
from harness import TESTS, need_feature
from naming import NO_CACHE, NO_ID, NamesCase, named


class DebugFiles(NamesCase):
    def split(self, hot, *flags, name="app"):
        """Leaves a stripped program, and NAME.debug."""
        self.install(named(hot, "-g", *flags), name)
        self.tool("objcopy", "--only-keep-debug", name, f"{name}.debug")
        self.tool("strip", name)

    def run_app(self):
        self.sample(NO_CACHE, "--", "./app", "spin")

    def place(self, source, path):
        (self.dir / path).parent.mkdir(parents=True, exist_ok=True)
        return shutil.move(self.dir / source, self.dir / path)

    def by_id(self):
        build_id = recorded.build_id(self.dir / "app")
        return f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"

    def assert_inlined(self, *arguments, **options):
        self.assert_hot(self.names("app", *arguments, **options), "hot_one")
        commonest = self.folded(*arguments, **options).most_common(1)[0][0]
        self.assertEqual(commonest[-2:], ("hot_one", "inlined_loop"))

    def test_by_build_id(self):
        self.split("hot_one")
        self.split("hot_other", name="other")
        self.run_app()
        self.place("other.debug", self.by_id())
        self.assert_stripped(self.names("app", "--symfs", "root"))
        self.place("app.debug", self.by_id())
        self.assert_inlined("--symfs", "root")

    def test_by_link(self):
        for flags in ((), (NO_ID,)):
            with self.subTest(flags):
                self.split("hot_one", *flags)
                self.split("hot_other", *flags, name="other")
                self.tool("objcopy", "--add-gnu-debuglink=app.debug", "app")
                self.run_app()
                self.assert_inlined()
                right = self.place("app.debug", ".debug/app.debug")
                self.place("other.debug", "app.debug")
                self.assert_inlined()
                right = self.place(right, f"root/usr/lib/debug/{self.dir}/app.debug")
                self.assert_inlined("--symfs", "root")
                os.unlink(right)
                self.assert_stripped(self.names("app", "--symfs", "root"))

    def test_compressed_sections(self):
        for style in ("zlib-gabi", "zlib-gnu", "zstd"):
            with self.subTest(style):
                self.split("hot_one")
                self.run_app()
                self.tool("objcopy", f"--compress-debug-sections={style}", "app.debug")
                self.place("app.debug", self.by_id())
                self.assert_inlined("--symfs", "root")

    def notes(self):
        return " ".join(self.report("--folded", "out.folded")["notes"])

    def test_dwz(self):
        for form in ((), ("--dwarf-5",)):
            with self.subTest(form):
                (self.dir / "bin").mkdir(exist_ok=True)
                for name, hot in (("bin/app", "hot_one"), ("bin/other", "hot_other")):
                    self.install(named(hot, "-g"), name)
                self.tool("dwz", *form, "-m", "common", "-r", "bin/app", "bin/other")
                # The cache's copy of the program is not beside the shared file.
                self.sample("--", "bin/app", "spin")
                self.assert_inlined()
                self.assertNotIn("dwz", self.notes())
                self.install(named("hot_other", "-g"), "common")
                self.assertEqual(self.folded().most_common(1)[0][0][-1], "hot_one")
                self.assertIn("../common, which dwz", self.notes())

    def test_split_dwarf(self):
        source = TESTS / "workloads/named.c"
        for cc, version, packer in (("gcc", 4, "dwp"), ("gcc", 5, None), ("clang", 4, "llvm-dwp"),
                                    ("clang", 5, "llvm-dwp")):
            with self.subTest(cc=cc, version=version):
                (self.dir / "obj").mkdir(exist_ok=True)
                flags = ("-O2", "-D_GNU_SOURCE", f"-gdwarf-{version}", "-gsplit-dwarf",
                         f"-fdebug-prefix-map={self.dir}=.")
                self.tool(cc, *flags, "-DHOT=hot_other", "-c", source, "-o", "obj/other.o")
                self.tool(cc, *flags, "-DHOT=hot_one", "-c", source, "-o", "obj/app.o")
                self.tool(cc, "-pthread", "obj/app.o", "-o", "app")
                self.sample("--", "./app", "spin")
                self.assert_inlined(self.dir / "session.dat", "--no-perf-data", cwd="/")
                if packer:
                    self.tool(packer, "-o", "packed", "obj/app.dwo")
                self.place("obj/other.dwo", "obj/app.dwo")
                self.assertEqual(self.folded().most_common(1)[0][0][-1], "hot_one")
                self.assertIn("obj/app.dwo is missing or of another build", self.notes())
                if packer:
                    package = self.place("packed", "app.dwp")
                    self.assert_inlined()
                    os.unlink(package)

    def test_a_missing_debug_file_is_named(self):
        self.split("hot_one")
        self.tool("objcopy", "--add-gnu-debuglink=app.debug", "app")
        self.run_app()
        os.unlink(self.dir / "app.debug")
        self.assertIn("its debug file app.debug is missing", self.notes())

    def test_no_section_headers(self):
        for style in ("gnu", "sysv"):
            with self.subTest(style):
                self.install(named("hot_one", "-rdynamic", f"-Wl,--hash-style={style}"))
                image = bytearray((self.dir / "app").read_bytes())
                image[0x28:0x30] = bytes(8)  # e_shoff
                image[0x3C:0x40] = bytes(4)  # e_shnum and e_shstrndx
                (self.dir / "app").write_bytes(image)
                self.sample(NO_CACHE, "-g", "--", "./app", "spin")
                stack = self.folded().most_common(1)[0][0]
                self.assertEqual((stack[1], stack[-1]), ("_start", "hot_one"))

    def test_mini_debug_info(self):
        need_feature("HAVE_LZMA")
        self.split("hot_one", "-DLINKAGE=static")
        self.tool("objcopy", "-S", "--keep-symbol=hot_one", "app.debug", "mini")
        self.tool("xz", "mini")
        self.tool("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "app")
        self.run_app()
        self.assert_hot(self.names("app"), "hot_one")

    def test_symfs_holds_the_binary(self):
        for flags in ((), (NO_ID,)):
            with self.subTest(flags):
                self.install(named("hot_one", *flags))
                self.run_app()
                copy = self.place("app", f"root/{self.dir}/app")
                self.install(named("hot_other", *flags))
                self.assert_hot(self.names("app", "--symfs", "root"), "hot_one")
                self.place("app", copy)
                self.assert_nameless(self.names("app", "--symfs", "root"))

    def serve(self, files):
        """Returns the environment that names a server on loopback, and the paths asked of it."""
        need_feature("HAVE_DEBUGINFOD")
        asked = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                body = files.get(self.path, b"")
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                "DEBUGINFOD_CACHE_PATH": str(self.home / "fetched"), "no_proxy": "127.0.0.1"}, asked

    def served_as(self, kind, name):
        path = f"/buildid/{recorded.build_id(self.dir / 'app')}/{kind}"
        return {path: (self.dir / name).read_bytes()}

    def test_debuginfod_only_when_asked(self):
        self.split("hot_one")
        self.run_app()
        env, asked = self.serve(self.served_as("debuginfo", "app.debug"))
        self.assert_stripped(self.names("app", env=env))
        self.folded(env=env)
        self.assertEqual(asked, [])
        self.assert_inlined("--debuginfod", env=env)

    def test_debuginfod_has_the_binary_too(self):
        self.install(named("hot_one"))
        self.run_app()
        env, _ = self.serve(self.served_as("executable", "app"))
        self.install(named("hot_other"))
        self.assert_hot(self.names("app", "--debuginfod", env=env), "hot_one")

    def test_a_wrong_file_from_debuginfod_is_refused(self):
        self.split("hot_one")
        self.split("hot_other", name="other")
        self.run_app()
        files = self.served_as("debuginfo", "other.debug")
        env, asked = self.serve(files)
        self.assert_stripped(self.names("app", "--debuginfod", env=env))
        self.assertLessEqual(set(files), set(asked))
