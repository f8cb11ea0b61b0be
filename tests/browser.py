"""Headless Chromium, worked with real mouse and key events. One browser serves a whole module."""

import atexit
import base64
import functools
import json
import os
import pathlib
import select
import subprocess
import tempfile

from harness import TIMEOUT, need_tool, shared_folder, wait_until

# It loads only our own pages, and its sandbox does not start for root or in a container.
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --allow-pre-commit-input
    --no-sandbox"""
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
CONTROL, SHIFT = 2, 8


class Chromium:
    """Speaks the DevTools protocol over Chromium's descriptors 3 and 4."""

    def __init__(self):
        self.home = pathlib.Path(tempfile.mkdtemp(dir=shared_folder()))
        flags = [*FLAGS.split(), f"--user-data-dir={self.home}/profile"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND")
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >log 2>&1', "sh", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.home,
            env={**os.environ, "HOME": str(self.home)},
        )
        self.serial, self.unread = 0, b""

    def close(self):
        self.process.stdin.close()
        self.process.wait(TIMEOUT)

    def send(self, method, params, session):
        self.serial += 1
        message = {"id": self.serial, "method": method, "params": params, **session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        return self.serial

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "no answer"
            piece = os.read(self.process.stdout.fileno(), 1 << 20)
            assert piece, (self.home / "log").read_text()
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)


@functools.cache
def chromium():
    need_tool("chromium")
    browser = Chromium()
    atexit.register(browser.close)
    return browser


class Tab:
    """An exception in the page, or a dialog other than a prompt, fails the call that meets it."""

    def __init__(self, width=1280, height=800):
        self.browser, self.session = chromium(), {}
        self.answer = ""  # To any prompt.
        self.requests = []
        self.target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **self.target)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def close(self):
        self.session = {}
        self.call("Target.closeTarget", **self.target)

    def call(self, method, **params):
        serial = self.browser.send(method, params, self.session)
        while (message := self.browser.receive()).get("id") != serial:
            event = message.get("method")
            assert event != "Runtime.exceptionThrown", message
            if event == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            if event == "Page.javascriptDialogOpening":
                assert message["params"]["type"] == "prompt", message
                answer = {"accept": True, "promptText": self.answer}
                self.browser.send("Page.handleJavaScriptDialog", answer, self.session)
        return message["result"]

    def evaluate(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, (expression, answer)
        return answer["result"].get("value")

    def settle(self):
        """Waits until what the last input caused has been drawn."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, url, ready="true"):
        """`ready` is an expression that becomes true when the page's script has run."""
        self.evaluate("window.isStale = true")
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)
        loaded = "!window.isStale && location.protocol + document.readyState == 'file:complete'"

        def has_loaded():
            try:
                return self.evaluate(f"{loaded} && Boolean({ready})")
            except KeyError:  # The page was replaced under the question.
                return False

        wait_until(has_loaded, "the page has loaded", TIMEOUT)
        self.settle()

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)
        self.settle()

    def use_theme(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def place(self, selector, text=None):
        """The box of the first such element, or of the first with this text, once it is in view."""
        return self.evaluate(
            f"""(() => {{
                const wanted = {json.dumps(text)};
                const found = [...document.querySelectorAll({json.dumps(selector)})]
                    .find(node => wanted === null || node.textContent === wanted);
                if (found instanceof HTMLElement) found.scrollIntoView({{block: "nearest"}});
                return found.getBoundingClientRect().toJSON();
            }})()"""
        )

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def click(self, place, modifiers=0):
        x, y = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2
        self.mouse("mouseMoved", x, y)
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, x, y, button="left", clickCount=1, modifiers=modifiers)
        self.settle()

    def drag(self, place, start, end):
        """Across an element, from one fraction of its width to another."""
        xs = [place["x"] + place["width"] * part for part in (start, (start + end) / 2, end)]
        y = place["y"] + min(place["height"] / 2, 30)
        self.mouse("mousePressed", xs[0], y, button="left", clickCount=1)
        for x in xs[1:]:
            self.mouse("mouseMoved", x, y, button="left")
        self.mouse("mouseReleased", xs[-1], y, button="left", clickCount=1)
        self.settle()

    def press(self, *keys, modifiers=0):
        """Each is a character or a key's name."""
        for key in keys:
            text = key if len(key) == 1 else "\r" * (key == "Enter")
            more = {"windowsVirtualKeyCode": KEY_CODES.get(key, 0), "modifiers": modifiers}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, **more)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, **more)
        self.settle()
