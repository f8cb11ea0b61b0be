"""Slow builds of Go, and runtimes that CI lacks. Put other releases first on PATH to try them."""

import json
import pathlib
import shutil

from golang import GoCase, build
from harness import need_tool
from jitted import WORKLOADS, JitCase
from naming import NO_CACHE, UNKNOWN


class GoBuilds(GoCase):
    def check(self, *flags):
        app = build(*flags)
        self.check_phases(app)
        self.check_switches(app)

    def test_a_plain_build(self):
        self.check()
        self.check_agreement(build())
        self.check_every_instruction()

    def test_position_independent(self):
        self.check("-buildmode=pie", "-ldflags=-s -w")

    def test_other_linkers(self):
        for linker in ("bfd", "gold", "lld", "mold"):
            need_tool(f"ld.{linker}")
            with self.subTest(linker):
                self.check("-buildmode=pie",
                           f"-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld={linker}")

    def test_position_independent_cgo(self):
        self.check_cgo("-buildmode=pie")


class Others(JitCase):
    def test_dotnet(self):
        need_tool("dotnet")
        env = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
        root = pathlib.Path(shutil.which("dotnet")).resolve().parent
        compiler = max(root.glob("sdk/*/Roslyn/bincore/csc.dll"))
        pack = max(root.glob("packs/Microsoft.NETCore.App.Ref/*"))
        libraries = (f"-r:{path}" for path in pack.glob("ref/*/*.dll"))
        self.run_command("dotnet", compiler, "-o+", *libraries, WORKLOADS / "Nested.cs", env=env)
        framework = {"name": "Microsoft.NETCore.App", "version": pack.name}
        (self.dir / "Nested.runtimeconfig.json").write_text(
            json.dumps({"runtimeOptions": {"framework": framework}}))
        self.sample(NO_CACHE, "--jit", "-g", "--", "dotnet", "Nested.exe", env=env)
        self.assert_understood("::Outer", "::Middle", "::Inner",
                               binary="/memfd:doublemapper (deleted)")

    def test_julia(self):
        need_tool("julia")
        script = ("@noinline inner(x) = foldl((a, b) -> 31a + a >> 3 + b, 1:100000, init=x);"
                  "println(sum(inner, 1:5000))")
        env = {"ENABLE_JITPROFILING": "1", "JITDUMPDIR": str(self.dir)}
        self.sample(NO_CACHE, "-g", "--", "julia", "-e", script, env=env)
        names = self.names("[anon]")
        self.assertIn("julia_inner", names.most_common(1)[0][0])
        self.assertLess(names[UNKNOWN], 0.05 * sum(names.values()))
        self.assertRegex(self.summary("--lines"), r"\.jl:\d+ julia_inner")
