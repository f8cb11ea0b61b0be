"""--help, the man pages and the completions tell of the same options."""

import pathlib
import re
import shlex
import unittest

from harness import BUILD, TESTS, Case, need_perf_events, need_tool, program

TOP = TESTS.parent
COMPLETIONS = TOP / "packaging" / "completions"
BASH_COMPLETION = pathlib.Path("/usr/share/bash-completion/bash_completion")
OPTION = re.compile(r"(?<![\w-])(--[a-z][a-z-]+|-[a-zA-Z])(?![\w-])")


def man_options(page):
    """The options that have an entry of their own, in a page written with man's macros."""
    tags = re.findall(r"^\.T[PQ].*\n(.*)", page.read_text(), re.MULTILINE)
    plain = [re.sub(r'^\.\w+ |\\f.|\\[&%]|"', " ", tag).replace("\\-", "-") for tag in tags]
    return {option for tag in plain if tag.strip()[0] == "-" for option in OPTION.findall(tag)}


class Shared:
    """The tests that both programs get."""

    name = None

    def help_options(self):
        text = self.run_command(program(self.name), "--help").stdout
        heads = re.findall(r"^ {1,8}(-\S+(?: ?\S+)*)", text, re.MULTILINE)
        options = {option for head in heads for option in OPTION.findall(head)}
        self.assertIn("--output", options)
        return options

    def bash_offers(self, line):
        """What Tab offers at the end of a command line."""
        if not BASH_COMPLETION.exists():
            raise unittest.SkipTest("bash-completion is not installed")
        line = f"{program(self.name)} {line}"
        words = re.findall(r"[:=]|[^\s:=]+", line) + [""] * line.endswith(" ")
        script = f"""
            . {BASH_COMPLETION}; . {shlex.quote(str(COMPLETIONS))}/{self.name}.bash
            COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_WORDBREAKS=' =:'
            COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
            _{self.name.replace("-", "_")} "$COMP_WORDS"
            printf '%s\\n' "${{COMPREPLY[@]}}"
        """
        return set(self.run_command("bash", "-c", script).stdout.split())

    def test_man_page_has_the_options_of_help(self):
        self.assertEqual(man_options(TOP / "doc" / f"{self.name}.1"), self.help_options())

    def test_man_page_has_examples(self):
        self.assertRegex((TOP / "doc" / f"{self.name}.1").read_text(), r"\n\.SH EXAMPLES\n")

    def test_bash_completes_the_options_of_help(self):
        offered = {word.rstrip("=") for word in self.bash_offers("--")} - {"--"}
        self.assertEqual(offered, {o for o in self.help_options() if o.startswith("--")})

    def test_zsh_completes_the_options_of_help(self):
        need_tool("zsh")
        script = '_arguments() { print -l -- "${@[3,-1]}" }; . $1'
        specs = self.run_command("zsh", "-fc", script, "-", COMPLETIONS / f"{self.name}.zsh").stdout
        offered = re.findall(r"^(?:\(.*?\))?\*?(-[\w?-]+)[+=]?\[", specs, re.MULTILINE)
        self.assertEqual(set(offered), self.help_options())

    def test_version_is_the_release(self):
        self.assertIn(release(), self.run_command(program(self.name), "--version").stdout)


def release():
    return re.search(r'#define PACKAGE_VERSION "(.*)"', (BUILD / "config.h").read_text())[1]


class Record(Shared, Case):
    name = "kprof-record"

    def test_bash_completes_event_names(self):
        need_perf_events()
        self.assertEqual(self.bash_offers("-e cpu-clo"), {"cpu-clock"})
        self.assertEqual(self.bash_offers("--event=cs,page-f"), {"cs,page-faults"})

    def test_bash_completes_the_command(self):
        self.assertIn("sleep", self.bash_offers("-g -- slee"))


class Convert(Shared, Case):
    name = "kprof-convert"

    def test_bash_completes_values(self):
        self.assertEqual(self.bash_offers("--by c"), {"cmdline", "comm", "cpu"})


class Project(Case):
    def test_man_pages_are_clean(self):
        need_tool("mandoc")
        pages = sorted((TOP / "doc").glob("*.[1-8]"))
        self.assertIn(TOP / "doc" / "kprof.7", pages)
        self.assertEqual(self.run_command("mandoc", "-Tlint", *pages, status=None).stdout, "")

    def test_links_lead_somewhere(self):
        for page in (TOP / "README", *(TOP / "doc").rglob("*.md")):
            for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page}: {path}")
                if anchor:
                    titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                    self.assertIn(anchor, anchors, page)

    def test_packages_and_news_name_the_release(self):
        for path, pattern in {
            "NEWS": r"^kprof (\S+)",
            "packaging/debian/changelog": r"^kprof \((.*?)\)",
            "packaging/kprof.spec": r"^Version: +(\S+)",
        }.items():
            text = (TOP / path).read_text()
            self.assertEqual(re.search(pattern, text, re.MULTILINE)[1], release(), path)
