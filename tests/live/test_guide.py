"""Each section of doc/guide.md is a test, and so is the README's example.

An indented line that starts with `$ ` is typed into a shell, in a copy of doc/examples, after the
commands of the guide's introduction. It must succeed, and print each line that is shown under it,
with any figures. As a reader would, the test waits for those lines before it types on. A section
is skipped if the machine lacks a program that it runs.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess

from harness import TESTS, TIMEOUT, Case, need_perf_events, need_root, need_tool, program
from harness import wait_until
from on_timer import need_timer

README = (TESTS.parent / "README").read_text()
GUIDE = (TESTS.parent / "doc" / "guide.md").read_text()
INTRODUCTION, *SECTIONS = re.split(r"^## ", GUIDE, flags=re.MULTILINE)
FIGURE = re.compile(r"[~+-]* ?\d[\d.]*(?: (?:[nmu]?s|[kMG]?B)\b| (?:sample|wait)s?\b)?")
# The C library's inner names depend on the CPU and on its debug symbols.
NOT_COMPARED = re.compile(r"^\.\.\.$| __\w+")
PROGRAM = re.compile(r"(?:^|[|;&(] *|-- |sudo )([a-z][\w.+-]*)(?= |$)")
# The other machine is this one.
PRELUDE = """
set -o pipefail
sudo() { "$@"; }
ssh() { "${@:2}"; }
"""
BUILT_IN = {*"sudo ssh cd export kill wait for do done kprof-record kprof-convert".split()}


def blocks(text):
    """The indented blocks of some Markdown, as lists of lines."""
    found = re.findall(r"(?<=\n\n)(?:    .*\n)+", text)
    return [[line[4:] for line in block.splitlines()] for block in found]


def steps(text):
    """Each command, with the lines that are shown under it."""
    found = []
    for block in blocks(text):
        for line in block if block[0].startswith("$ ") else ():
            if line.startswith("$ "):
                found.append((line[2:], []))
            elif not NOT_COMPARED.search(line):
                found[-1][1].append(line)
    return found


def wording(line):
    """What stays the same from run to run, and from machine to machine."""
    line = re.sub(r"\S*/", "", line.replace(" of cycles", " of cpu-clock"))
    return tuple(FIGURE.sub(" # ", line).split())


def need_programs(commands):
    names = {name for command in commands for name in PROGRAM.findall(command.split(" # ")[0])}
    need_perf_events()
    need_tool(*sorted(names - BUILT_IN))
    if "sudo" in names:
        need_root()
    if any("--sampler timer" in command for command in commands):
        need_timer()


def end_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGKILL)


class Guide(Case):
    def start_shell(self):
        shutil.copytree(TESTS.parent / "doc" / "examples", self.dir, dirs_exist_ok=True)
        self.dir.chmod(0o777)
        path = os.path.dirname(program("kprof-convert")) + os.pathsep + self.env["PATH"]
        self.screen = self.home / "screen"
        with self.screen.open("a") as screen:
            self.shell = self.start("bash", env={"PATH": path}, stdin=subprocess.PIPE, text=True,
                                    stdout=screen, stderr=screen, start_new_session=True)
        self.addCleanup(end_group, self.shell)
        self.shell.stdin.write(PRELUDE)

    def type_command(self, command, shown):
        status = self.home / "status"
        status.write_text("")
        self.screen.write_text("")

        def missing():
            printed = set(map(wording, self.screen.read_text().splitlines()))
            return [line for line in shown if wording(line) not in printed]

        print(f"{{ {command}\n}} </dev/null; echo $? >{status}", file=self.shell.stdin, flush=True)
        code = wait_until(status.read_text, f"`{command}` ends", TIMEOUT)
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not missing(), "a background job prints")
        self.assertEqual((int(code), missing()), (0, []), f"{command}\n{self.screen.read_text()}")

    def follow(self, text):
        script = steps(INTRODUCTION) + steps(text)
        need_programs([command for command, _ in script])
        self.start_shell()
        for command, shown in script:
            self.type_command(command, shown)

    def test_readme(self):
        self.assertTrue(steps(README))
        self.follow(README)

    def test_no_command_escapes(self):
        self.assertEqual([block for block in blocks(GUIDE) if not block[0].startswith("$ ")], [])
        self.assertNotRegex(GUIDE, r"```(sh|bash|console)?\n(\$ |kprof-)")


for section in filter(steps, SECTIONS):
    title = "_".join(re.findall(r"\w+", section.splitlines()[0].lower()))
    setattr(Guide, f"test_{title}", lambda self, text=section: self.follow(text))
