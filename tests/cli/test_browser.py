"""The flame graph in headless Chromium, worked with real mouse and key events."""

import json
import os
import select
from subprocess import PIPE

import stream_builder as sb
from harness import TIMEOUT, Case, need_tool, wait_until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1280,720
    --allow-pre-commit-input"""


class Browser(Case):
    """Speaks the DevTools protocol over Chromium's descriptors 3 and 4."""

    def open(self, name):
        need_tool("chromium")
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={self.home}/profile",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        # It loads only our own pages, and its sandbox does not start for root or in a container.
        flags += ["--no-sandbox"]
        script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >log 2>&1'
        self.browser = self.start("sh", "-c", script, "sh", *flags, stdin=PIPE, stdout=PIPE)
        self.addCleanup(self.browser.wait, TIMEOUT)
        self.addCleanup(self.browser.stdin.close)
        self.serial, self.session, self.unread, self.answer = 0, {}, b"", ""
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Page.navigate", url=f"{self.dir.as_uri()}/{name}")
        wait_until(self.has_loaded, "the graph has loaded", TIMEOUT)
        # A click before the first frame may be dropped.
        frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self.call("Runtime.evaluate", expression=frames, awaitPromise=True)

    def has_loaded(self):
        try:
            return self.evaluate("location.protocol + document.readyState") == "file:complete"
        except KeyError:  # The page was replaced under the question.
            return False

    def send(self, method, **params):
        self.serial += 1
        message = {"id": self.serial, "method": method, "params": params, **self.session}
        self.browser.stdin.write(json.dumps(message).encode() + b"\0")
        self.browser.stdin.flush()
        return self.serial

    def receive(self):
        while b"\0" not in self.unread:
            self.assertTrue(select.select([self.browser.stdout], [], [], TIMEOUT)[0], "no answer")
            piece = os.read(self.browser.stdout.fileno(), 1 << 20)
            self.assertTrue(piece, (self.dir / "log").read_text())
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        serial = self.send(method, **params)
        while (message := self.receive()).get("id") != serial:
            self.assertNotEqual(message.get("method"), "Runtime.exceptionThrown", message)
            if message.get("method") == "Page.javascriptDialogOpening":
                self.assertEqual(message["params"]["type"], "prompt")
                self.send("Page.handleJavaScriptDialog", accept=True, promptText=self.answer)
        return message["result"]

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"][
            "value"
        ]

    def text_of(self, name):
        return self.evaluate(f"document.getElementById('{name}').textContent")

    def shown(self, selector="#frames g"):
        """The name, label and place of each frame that is drawn."""
        frames = self.evaluate(
            f"""[...document.querySelectorAll('{selector}')].map(g => ({{
                name: g.querySelector('title').textContent.replace(/ [(][^(]*$/, ''),
                label: g.querySelector('text')?.textContent,
                ...g.querySelector('rect').getBoundingClientRect().toJSON()}}))"""
        )
        return [frame for frame in frames if frame["width"]]

    def click(self, place):
        at = {"x": place["x"] + place["width"] / 2, "y": place["y"] + place["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **at)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def click_button(self, name):
        self.click(
            self.evaluate(f"document.getElementById('{name}').getBoundingClientRect().toJSON()")
        )

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def search(self, term):
        self.answer = term
        self.click_button("search")
        return self.text_of("matched"), {frame["name"] for frame in self.shown(".match")}

    def graph(self, stream):
        (self.dir / "session.dat").write_bytes(bytes(stream))
        self.convert("--flamegraph", "graph.svg")

    def test_zoom_and_search(self):
        self.graph(sb.example())
        self.open("graph.svg?s=flush")
        self.assertEqual(self.text_of("matched"), "Matched: 15.00%")
        whole = self.shown()

        self.click(next(frame for frame in whole if frame["name"] == "parse"))
        self.assertEqual(self.text_of("details"), "parse (7 samples, 38.0 ms, 38.00%)")
        widths = {frame["label"]: round(frame["width"]) for frame in self.shown()}
        expected = dict.fromkeys(("all", "app", "_start", "main", "parse"), 1180)
        self.assertEqual(
            widths, expected | dict.fromkeys(("do_syscall", "copy_page"), round(1180 * 8 / 38))
        )
        self.click_button("unzoom")
        self.assertEqual(self.shown(), whole)

        self.assertEqual(self.search("walk"), ("Matched: 15.00%", {"walk"}))
        self.assertEqual(self.search("^pa(ck|rse)$"), ("Matched: 63.00%", {"pack", "parse"}))
        self.assertEqual(self.search("nothing"), ("Matched: 0.00%", set()))
        self.assertEqual(self.search("[truncated]"), ("Matched: 2.00%", {"[truncated]"}))
        self.answer = "sum"
        self.press("/")
        self.assertEqual(self.text_of("matched"), "Matched: 14.00%")
        self.click(self.shown(".match")[0])
        self.press("Escape")
        self.assertEqual((self.text_of("matched"), self.shown()), ("", whole))

    def test_the_header_stays_in_view_in_a_deep_graph(self):
        stream, app = sb.Stream(fields=sb.CALLCHAIN), sb.Binary("/app", ["_start", "down", "leaf"])
        stream.run(10, "app", app)
        stream.sample(10, app["_start"], *[app["down"]] * 100, app["leaf"])
        stream.sample(10, app["_start"])
        self.graph(stream.end())
        self.open("graph.svg?s=leaf")
        whole = [frame["width"] for frame in self.shown()]
        top = "document.getElementById('header').getBoundingClientRect().top"
        self.assertGreater(self.evaluate("scrollTo(0, 5000), scrollY"), 1000)
        wait_until(lambda: abs(self.evaluate(top)) < 1, "the header has followed", TIMEOUT)
        self.click(self.shown(".match")[0])
        self.assertEqual(round(self.shown(".match")[0]["width"]), 1180)
        self.click_button("unzoom")
        self.assertEqual([frame["width"] for frame in self.shown()], whole)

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
            self.click(self.shown(".match")[0])
            self.assertEqual({frame["label"] for frame in self.shown()}, {"all", "app", name})
            self.press("Escape")
