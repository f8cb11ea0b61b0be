"""The page of --html, worked in a browser. Its figures are compared with those of the JSON."""

import base64
import collections
import gzip
import os
import random
import re
import shutil

import stream_builder as sb
from browser import CONTROL, SHIFT, Tab
from harness import TESTS, Case, need_tool, wait_until, workload

COUNT = re.compile(r"([\d,]+) (?:sample|wait)")
MARKS = ("[truncated]", "[no stack]", "[left out]")


def count_in(text):
    """The samples and waits that a text speaks of."""
    return sum(int(number.replace(",", "")) for number in COUNT.findall(text))


def title_of(row):
    name, qualifier = row["name"], row["qualifier"]
    if not qualifier:
        return name
    return name + qualifier if qualifier[0] in "(<" else f"{name} ({qualifier})"


def counts_of(event):
    """Self and total samples by function, from an event of the JSON."""
    return {title_of(row): (row["samples"], row["total_samples"]) for row in event["functions"]}


def tangle(seed, count=600):
    """Three threads with random, recursive stacks over 60 ms."""
    chance = random.Random(seed)
    stream = sb.Stream(fields=sb.CALLCHAIN)
    app = sb.Binary("/app", ["_start", *(f"f{i}" for i in range(8))])
    stream.run(10, "app", app)
    for tid in (11, 12):
        stream.fork(10, 10, tid=tid)
        stream.comm(10, f"worker{tid}", tid=tid)
    for _ in range(count):
        stream.now += chance.randrange(200_000)
        calls = [app[chance.choice(app.names[1:])] for _ in range(chance.randrange(6))]
        period = chance.randrange(1, 5) * sb.MS
        stream.sample(10, app["_start"], *calls, tid=chance.choice((10, 11, 12)), period=period)
    return stream.end()


class PageCase(Case):
    def save(self, stream, name="session.dat"):
        (self.dir / name).write_bytes(bytes(stream))

    def open(self, *arguments, address=""):
        self.tab = Tab()
        self.addCleanup(self.tab.close)
        self.convert("--no-perf-data", "--html", "page.html", *arguments)
        self.visit(address)

    def visit(self, address):
        ready = "document.querySelector('#details').textContent"
        self.tab.open(f"{self.dir.as_uri()}/page.html{address}", ready)

    def click(self, selector, text=None, modifiers=0):
        self.tab.click(self.tab.place(selector, text), modifiers)

    def rows(self, panel):
        """Each row as the text and the tooltip of each cell."""
        return self.tab.evaluate(
            f"""[...document.querySelectorAll('{panel} tbody tr')].map(row =>
                [...row.cells].map(cell => [cell.textContent, cell.title]))"""
        )

    def functions(self):
        """Self and total samples by function, in the table's order."""
        while self.tab.evaluate("document.querySelector('#table .more:not([hidden])') != null"):
            self.click("#table .more")
        found = {}
        for *weights, name, _ in self.rows("#table"):
            shares = [count_in(hint) for text, hint in weights if text[-1:] in ("%", "·")]
            if name[1] not in MARKS:
                found[name[1]] = tuple(shares)
        return found

    def calls(self, kind):
        return {row[0][1]: count_in(row[-1][1]) for row in self.rows(f"#{kind}")}

    def event(self, *arguments, index=0):
        return self.report("--no-perf-data", "-l", *arguments)["events"][index]

    def span(self):
        return self.tab.text("#span code").split()

    def box_at(self, depth, part):
        """The place of a point of the flame graph."""
        canvas = self.tab.place("#flame-canvas")
        x = canvas["x"] + canvas["width"] * part
        return {"x": x, "y": canvas["y"] + 18 * depth + 9, "width": 0, "height": 0}

    def flame_row(self, depth):
        """The name and samples of each box in a row, as moving the pointer along it tells them."""
        canvas, boxes = self.tab.place("#flame-canvas"), []
        for step in range(40):
            x = canvas["x"] + canvas["width"] * (step + 0.5) / 40
            self.tab.mouse("mouseMoved", x, canvas["y"] + 18 * depth + 9)
            tip = self.tab.evaluate(
                "[...document.querySelector('#tooltip').children].map(line => line.textContent)"
            )
            if tip and (tip[0], count_in(tip[1])) not in boxes[-1:]:
                boxes.append((tip[0], count_in(tip[1])))
        return boxes

    def cursor(self, *keys):
        """The name and samples of the box that these keys lead to."""
        self.tab.press(*keys)
        name, weight, *_ = self.tab.text("#flame-status").split("\n")
        return name, count_in(weight)

    def back(self):
        address = self.tab.evaluate("[location.hash, history.back()][0]")
        wait_until(lambda: self.tab.evaluate("location.hash") != address, "it has gone back")
        self.tab.settle()


class Built(PageCase):
    def test_spans_and_threads_agree_with_the_json(self):
        self.save(tangle(1))
        self.open()
        whole = self.functions()
        self.assertEqual(list(whole.items()), list(counts_of(self.event()).items()))

        self.tab.drag(self.tab.place("#drag-area"), 0.7, 0.2)
        span = self.span()
        event = self.event(*span)
        self.assertAlmostEqual(event["samples"], 300, delta=50)
        self.assertEqual(self.functions(), counts_of(event))
        self.assertEqual(count_in(self.tab.text("#totals")), event["samples"])

        self.click(".track span", "worker11")
        self.assertEqual(self.functions(), counts_of(self.event(*span, "--tid", "11")))
        self.click(".track span", "app", CONTROL)
        both = counts_of(self.event(*span, "--tid", "10,11"))
        self.assertEqual(self.functions(), both)

        self.click("#zoom-in")
        self.tab.drag(self.tab.place("#drag-area"), 0, 0.5)
        self.assertEqual(self.span()[1].split(",")[0], span[1].split(",")[0])
        self.assertEqual(self.functions(), counts_of(self.event(*self.span(), "--tid", "10,11")))
        self.back()
        self.assertEqual((self.span(), self.functions()), (span, both))
        self.visit(self.tab.evaluate("location.hash"))
        self.assertEqual((self.span(), self.functions()), (span, both))
        self.click("#select-all")
        self.assertEqual(self.functions(), whole)
        self.assertEqual([url for url in self.tab.requests if "page.html" not in url], [])

    def test_callers_and_callees_agree_with_the_json(self):
        self.save(tangle(2))
        self.open()
        self.click("#table td", "f3")
        for name, following in (("f3", "f5"), ("f5", "f0")):
            calls = self.event("--callers", name)["calls"]
            for kind in ("callers", "callees"):
                expected = {row["name"]: row["samples"] for row in calls[kind]}
                self.assertGreater(len(expected), 5)
                self.assertEqual(self.calls(kind), expected)
            self.click("#callees td", following)

    def test_flame_graph_agrees_with_folded_stacks(self):
        self.save(tangle(3))
        stacks = self.folded()

        def row(position, wanted=lambda stack: True):
            sums = collections.Counter()
            for stack, samples in stacks.items():
                if -len(stack) < position < len(stack) and wanted(stack):
                    sums[stack[position]] += samples
            return sorted(sums.items())

        self.open()
        self.assertEqual(sorted(self.flame_row(3)), row(2))
        name = self.flame_row(3)[0][0]
        self.tab.click(self.box_at(3, 0.01))
        self.assertEqual(self.tab.evaluate("details.firstChild.title"), name)
        self.assertEqual(sorted(self.flame_row(4)), row(3, lambda stack: stack[2] == name))
        self.click("#inverted")
        self.assertEqual(sorted(self.flame_row(1)), row(-1))
        self.tab.click(self.box_at(1, 0.5))
        name = self.flame_row(1)[0][0]
        self.assertEqual(sorted(self.flame_row(2)), row(-2, lambda stack: stack[-1] == name))

    def test_keyboard_alone(self):
        self.save(sb.example())
        self.open("--weight", "samples")
        self.tab.press("/", *"^(wa|su)")
        self.assertEqual(self.tab.text("#matched"), "Matched: 37.5%, 15.0 ms in 6 samples")
        self.assertEqual(self.functions(), {"sum": (5, 5), "walk": (1, 6)})
        self.back()
        self.assertEqual(self.functions(), counts_of(self.event()))

        def tab_to(selector):
            for _ in range(20):
                self.tab.press("Tab")
                if self.tab.evaluate(f"document.activeElement.matches('{selector}')"):
                    return
            self.fail(f"Tab does not reach {selector}")

        tab_to("#drag-area")
        self.tab.press("ArrowRight")
        self.assertEqual(self.functions(), counts_of(self.event(*self.span())))
        self.tab.press(*["ArrowRight"] * 11, modifiers=SHIFT)
        self.tab.press("ArrowRight")
        self.assertEqual(set(self.functions()), {"_start", "main", "walk", "sum", "script"})
        self.tab.press("Escape")

        tab_to("#flame-scroller")
        self.assertEqual(self.cursor("ArrowDown"), ("app", 14))
        self.assertEqual(self.cursor("ArrowRight"), ("tool", 2))
        self.assertEqual(self.cursor("ArrowLeft", *["ArrowDown"] * 3), ("parse", 7))
        self.tab.press("Enter")
        self.assertEqual(self.calls("callees"), {"do_syscall": 1})
        self.assertEqual(self.cursor("ArrowRight"), ("parse", 7))
        tab_to("#table tr")
        self.tab.press("ArrowDown", "Enter")
        self.assertEqual(self.calls("callers"), {"walk": 5})
        self.tab.press("ArrowUp", "Enter")
        self.assertEqual(self.calls("callers"), {"main": 7})

    def test_keys_that_come_within_one_frame_all_count(self):
        self.save(sb.example())
        self.open()
        self.tab.evaluate("document.querySelector('#drag-area').focus()")
        for _ in range(4):
            self.tab.press("ArrowRight")
        one_by_one = self.span()
        self.tab.press("Escape")
        self.tab.evaluate(
            """for (const key of Array(4).fill('ArrowRight'))
                document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key}))"""
        )
        self.tab.settle()
        self.assertEqual(self.span(), one_by_one)

    def test_events_sorting_and_notes(self):
        self.save(sb.example())
        self.open(address="#event=nothing&span=9-3&selected=999&zoom=x&threads=77&sort=%00")
        report = self.report("--no-perf-data", "-l")
        notes = "[...document.querySelectorAll('#notes li')].map(item => item.textContent)"
        self.assertEqual(self.tab.evaluate(notes), report["notes"])
        self.assertEqual(self.functions(), counts_of(report["events"][0]))
        self.click("#kernel")
        self.assertEqual(self.functions()["parse"], (7, 7))
        self.click("#events button", "page-faults")
        self.assertEqual(self.functions(), counts_of(report["events"][1]))
        self.assertEqual(self.tab.text("#totals"), "4 events in 2 samples")
        names = sorted(self.functions())
        for expected in (names, names[::-1]):
            self.click("th button", "Function")
            self.assertEqual(list(self.functions()), expected)

    def test_filters_apply(self):
        self.save(tangle(4))
        filters = ("--time", "10ms,40ms", "--focus", "f1", "--ignore", "f2")
        self.open(*filters, "--invert")
        self.assertEqual(self.functions(), counts_of(self.event(*filters)))
        self.assertTrue(self.tab.evaluate("inverted.checked"))
        self.open("--time", "100,200")
        self.assertEqual((self.tab.text("#totals"), self.functions()), ("No samples", {}))

    def test_names_stay_text(self):
        names = [b"<img src=x onerror=alert(1)>", b"</script><script>alert(1)//", b"<!--\"'&amp;"]
        names += [b"bad\xff\x1b", "é\u202e名".encode(), b"__proto__"]
        stream, app = sb.Stream(target=names[1]), sb.Binary("/<b>app", names)
        stream.run(10, "<i>", app)
        for name in names:
            stream.sample(10, app[name])
        self.save(stream.end())
        self.open()
        shown = {stack[-1].replace("amp:", "amp;"): (1, 1) for stack in self.folded()}
        self.assertEqual((len(shown), self.functions()), (len(names), shown))
        self.assertEqual(self.tab.text("h1"), names[1].decode())
        for name in shown:
            self.click("#table td", name)
            self.assertEqual(self.tab.text("#details h2"), f"{name}<b>app")
        self.assertEqual({name for name, _ in self.flame_row(2)}, set(shown))
        self.assertEqual(self.tab.evaluate("document.querySelectorAll('img, script').length"), 2)

    def test_diff(self):
        for path, program, weights in (
            ("base.dat", "/old", {"grows": 100, "goes": 50, "stays.isra.0": 200}),
            ("session.dat", "/new", {"grows": 400, "stays": 210}),
        ):
            stream, app = sb.Stream(fields=sb.CALLCHAIN), sb.Binary(program, ["_start", *weights])
            stream.run(10, program[1:], app)
            for name, count in weights.items():
                for _ in range(count):
                    stream.sample(10, app["_start"], app[name])
            self.save(stream.end(), path)
        self.open("--diff", "base.dat")
        self.assertEqual(
            [(row[-2][0], row[0][1]) for row in self.rows("#table")[:3]],
            [
                ("grows", "100 ms → 400 ms (+300 ms)"),
                ("goes", "50.0 ms → 0 (−50.0 ms)"),
                ("stays", "200 ms → 210 ms (+10.0 ms, within noise)"),
            ],
        )
        self.assertEqual([name for name, _ in self.flame_row(2)], ["grows", "stays", "goes"])
        self.click("#sides button", "Before")
        before = {"stays": (200, 200), "grows": (100, 100), "goes": (50, 50), "_start": (0, 350)}
        self.assertEqual(self.functions(), before)
        self.click("#sides button", "After")
        self.assertEqual(self.functions(), counts_of(self.event()))
        self.open("--diff", "base.dat", "--normalize")
        self.assertEqual(self.tab.text("#totals"), "610 ms → 610 ms (0, within noise)")

    def test_it_fits_the_window_and_follows_the_theme(self):
        self.save(sb.example())
        self.open()
        overflow = "(({scrollWidth: w, scrollHeight: h}) => [w > innerWidth, h > innerHeight])"
        for width, height in ((1920, 1080), (900, 600), (360, 700)):
            self.tab.resize(width, height)
            found = self.tab.evaluate(f"{overflow}(document.documentElement)")
            self.assertEqual(found, [False, width < 800])
            self.assertGreater(self.tab.place("#flame-canvas")["width"], width - 70)
        looks = """[getComputedStyle(document.body).backgroundColor,
            ...[...document.querySelectorAll("canvas")].map(canvas => canvas.toDataURL())]"""
        light = self.tab.evaluate(looks)
        self.tab.use_theme("dark")
        self.tab.settle()
        for before, after in zip(light, self.tab.evaluate(looks)):
            self.assertNotEqual(before, after)

    def test_too_many_stacks_lose_only_their_rare_callers(self):
        chance, stream = random.Random(5), sb.Stream(fields=sb.CALLCHAIN)
        app = sb.Binary("/app", ["_start", *(f"f{i}" for i in range(20))])
        addresses = [app[name] for name in app.names[1:]]
        stream.run(10, "app", app)
        for _ in range(8500):
            stream.sample(10, app["_start"], *chance.choices(addresses, k=250))
            if len(stream.samples) > 500_000:
                stream.round()
        self.save(stream.end())
        self.open()
        self.assertLess((self.dir / "page.html").stat().st_size, 1_000_000)
        self.assertIn("samples with rare stacks have [left out]", self.tab.text("#notes ul"))
        found, expected = self.functions(), counts_of(self.event())
        self.assertEqual(found["_start"], expected["_start"])
        for name, (own, _) in expected.items():
            self.assertEqual(found[name][0], own)


class Recorded(PageCase):
    def test_waits_and_wall_time(self):
        self.record("--off-cpu", "--", workload("waits.c"), "three")
        self.open("--no-inline", address="#event=offcpu-time")
        self.tab.drag(self.tab.place("#drag-area"), 0.3, 0.8)
        clock, waits = self.report("--no-perf-data", "-l", *self.span())["events"]
        self.assertEqual(self.functions(), counts_of(waits))
        blocked = float(re.match(r"([\d.]+) (m?)s in", self.tab.text("#totals"))[1])
        self.assertEqual(blocked, float(f"{waits['period'] / (1e6 if blocked > 9 else 1e9):.3g}"))
        self.click("#events button", "wall time")
        self.assertEqual(count_in(self.tab.text("#totals")), clock["samples"] + waits["samples"])

        self.click("#select-all")
        self.click("#table-tabs button", "Longest waits")
        longest = self.event(index=1)["longest_waits"][:3]
        for row, wait in zip(self.rows("#table"), longest):
            self.assertEqual(row[2][1], f"{wait['comm']} {wait['tid']}")
            self.assertIn(row[3][1].split("\n")[0], wait["stack"])
        self.click("#table tbody tr")
        start, end = (float(time) * 1e9 for time in self.span()[1].split(","))
        self.assertAlmostEqual(start, longest[0]["from_ns"], delta=1000)
        self.assertAlmostEqual(end, longest[0]["to_ns"], delta=1000)
        self.assertIn("in 1 wait", self.tab.text("#totals"))
        self.assertRegex(self.tab.text("#details h2"), "^on_(mutex|pipe|sleep)")

    def test_hot_lines_and_only_those(self):
        need_tool("gcc")
        shutil.copy(TESTS.parent / "doc/examples/words.c", self.dir)
        source = (self.dir / "words.c").read_text().splitlines()
        self.run_command("gcc", "-O2", "-g", "-o", "words", "words.c")
        self.record("-g", "--", "./words", input="".join(f"{n}\n" for n in range(12000)))
        lines = [r for r in self.event("--lines")["lines"] if r["function"] == "add_word"]
        expected = {f"words.c:{row['line']}": row["samples"] for row in lines}
        self.open()
        self.click("#table td", "add_word")
        rows = self.rows("#lines")
        self.assertEqual({r[2][0]: n for r in rows if (n := count_in(r[0][1]))}, expected)
        self.assertIn("strcmp", rows[0][3][0])
        self.assertEqual(rows[0][3][0], source[int(rows[0][2][0].split(":")[1]) - 1].strip())
        self.click("#inlined")
        self.assertNotIn("add_word", self.functions())
        self.assertEqual(self.functions()["main"], counts_of(self.event())["main"])

        packed = re.search(r'id="data"[^>]*>([^<]*)', (self.dir / "page.html").read_text())[1]
        data = gzip.decompress(base64.b64decode(packed))
        self.assertEqual((rows[0][3][0].encode() in data, b"#include" in data), (True, False))

        os.remove(self.dir / "words.c")
        self.open()
        self.click("#table td", "add_word")
        self.assertIn("words.c is missing", self.tab.text("#details"))
