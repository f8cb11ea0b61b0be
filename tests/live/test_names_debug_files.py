"""Names and inlined functions from wherever a stripped program's debug information has gone."""

import http.server
import os
import shutil
import threading

import recorded
from harness import need_feature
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
        for style in ("zlib-gabi", "zlib-gnu"):
            with self.subTest(style):
                self.split("hot_one")
                self.run_app()
                self.tool("objcopy", f"--compress-debug-sections={style}", "app.debug")
                self.place("app.debug", self.by_id())
                self.assert_inlined("--symfs", "root")

    def test_dwz(self):
        for name, hot in (("app", "hot_one"), ("other", "hot_other")):
            self.install(named(hot, "-g"), name)
        self.tool("dwz", "-m", "common", "-M", "common", "app", "other")
        self.run_app()
        self.assert_inlined()
        self.install(named("hot_other", "-g"), "common")
        self.assertEqual(self.folded().most_common(1)[0][0][-1], "hot_one")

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
