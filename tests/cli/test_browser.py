"""The SVG flame graph in a browser."""

import stream_builder as sb
from browser import Tab
from harness import TIMEOUT, Case, wait_until


class FlameGraph(Case):
    def open(self, name):
        self.tab = Tab(1200, 720)
        self.addCleanup(self.tab.close)
        self.tab.open(f"{self.dir.as_uri()}/{name}")

    def shown(self, selector="#frames g"):
        """The name, label and place of each frame that is drawn."""
        frames = self.tab.evaluate(
            f"""[...document.querySelectorAll('{selector}')].map(g => ({{
                name: g.querySelector('title').textContent.replace(/ [(][^(]*$/, ''),
                label: g.querySelector('text')?.textContent,
                ...g.querySelector('rect').getBoundingClientRect().toJSON()}}))"""
        )
        return [frame for frame in frames if frame["width"]]

    def search(self, term):
        self.tab.answer = term
        self.tab.click(self.tab.place("#search"))
        return self.tab.text("#matched"), {frame["name"] for frame in self.shown(".match")}

    def graph(self, stream):
        (self.dir / "session.dat").write_bytes(bytes(stream))
        self.convert("--flamegraph", "graph.svg")

    def test_zoom_and_search(self):
        self.graph(sb.example())
        self.open("graph.svg?s=flush")
        self.assertEqual(self.tab.text("#matched"), "Matched: 15.00%")
        whole = self.shown()

        self.tab.click(next(frame for frame in whole if frame["name"] == "parse"))
        self.assertEqual(self.tab.text("#details"), "parse (7 samples, 38.0 ms, 38.00%)")
        widths = {frame["label"]: round(frame["width"]) for frame in self.shown()}
        expected = dict.fromkeys(("all", "app", "_start", "main", "parse"), 1180)
        self.assertEqual(
            widths, expected | dict.fromkeys(("do_syscall", "copy_page"), round(1180 * 8 / 38))
        )
        self.tab.click(self.tab.place("#unzoom"))
        self.assertEqual(self.shown(), whole)

        self.assertEqual(self.search("walk"), ("Matched: 15.00%", {"walk"}))
        self.assertEqual(self.search("^pa(ck|rse)$"), ("Matched: 63.00%", {"pack", "parse"}))
        self.assertEqual(self.search("nothing"), ("Matched: 0.00%", set()))
        self.assertEqual(self.search("[truncated]"), ("Matched: 2.00%", {"[truncated]"}))
        self.tab.answer = "sum"
        self.tab.press("/")
        self.assertEqual(self.tab.text("#matched"), "Matched: 14.00%")
        self.tab.click(self.shown(".match")[0])
        self.tab.press("Escape")
        self.assertEqual((self.tab.text("#matched"), self.shown()), ("", whole))

    def test_the_header_stays_in_view_in_a_deep_graph(self):
        stream, app = sb.Stream(fields=sb.CALLCHAIN), sb.Binary("/app", ["_start", "down", "leaf"])
        stream.run(10, "app", app)
        stream.sample(10, app["_start"], *[app["down"]] * 100, app["leaf"])
        stream.sample(10, app["_start"])
        self.graph(stream.end())
        self.open("graph.svg?s=leaf")
        whole = [frame["width"] for frame in self.shown()]
        top = "document.getElementById('header').getBoundingClientRect().top"
        self.assertGreater(self.tab.evaluate("scrollTo(0, 5000), scrollY"), 1000)
        wait_until(lambda: abs(self.tab.evaluate(top)) < 1, "the header has followed", TIMEOUT)
        self.tab.click(self.shown(".match")[0])
        self.assertEqual(self.shown(".match")[0]["width"], whole[0])
        self.tab.click(self.tab.place("#unzoom"))
        self.assertEqual([frame["width"] for frame in self.shown()], whole)

    def test_it_fits_the_window(self):
        self.graph(sb.example())
        self.open("graph.svg")
        self.tab.click(next(frame for frame in self.shown() if frame["name"] == "parse"))
        for width in (500, 2000):
            self.tab.resize(width, 720)
            self.tab.settle()
            parse = next(frame for frame in self.shown() if frame["label"] == "parse")
            self.assertEqual((parse["left"], parse["right"], parse["height"]), (10, width - 10, 16))
            self.assertAlmostEqual(self.tab.place("#search")["right"], width - 10, delta=1)

    def test_names_stay_text(self):
        names = ["<img src=x onerror=alert(1)>", "]]></script><script>alert(1)//", "operator() (x"]
        stream, app = sb.Stream(), sb.Binary("/app", names)
        stream.run(10, "app", app)
        for name in names:
            stream.sample(10, app[name])
        self.graph(stream.end())
        self.open("graph.svg")
        for name in names:
            self.assertEqual(self.search(name), ("Matched: 33.33%", {name}))
            self.tab.click(self.shown(".match")[0])
            self.assertEqual({frame["label"] for frame in self.shown()}, {"all", "app", name})
            self.tab.press("Escape")
