"""Reads tables and flame graphs back, for the tests of reports."""

import collections
import re
import xml.etree.ElementTree as ElementTree

import stream_builder as sb
from stream_builder import MS

SVG = "{http://www.w3.org/2000/svg}"
Frame = collections.namedtuple("Frame", "name details start width depth colour")


def svg_frames(path):
    frames = []
    for node in ElementTree.parse(path).iterfind(f"{SVG}g[@id='frames']/{SVG}g"):
        name, details = node.findtext(f"{SVG}title").rsplit(" (", 1)
        start, width = map(int, node.get("data-span").split())
        rect = node.find(f"{SVG}rect")
        frames.append(Frame(name, details[:-1], start, width, int(rect.get("y")), rect.get("fill")))
    return frames


def svg_stacks(path):
    """Weights by stack, worked back from where the frames lie."""
    stacks, above = collections.Counter(), []
    for frame in sorted(svg_frames(path)[1:], key=lambda f: (f.start, f.depth)):
        above = [f for f in above if f.depth < frame.depth]
        stacks[tuple(f.name for f in above)] -= frame.width
        above.append(frame)
        stacks[tuple(f.name for f in above)] += frame.width
    return +stacks


def table(text, heading):
    """The rows, split into cells, of the first table whose headings end so."""
    block = next(b for b in text.split("\n\n") if re.search(heading + "$", b.split("\n")[0]))
    return [re.split(" {2,}", line.strip()) for line in block.strip("\n").split("\n")[1:]]


def flat(weights, comm="app", path="/example/app", period=MS, **options):
    """A stream with that many samples in each function, under main."""
    stream = sb.Stream(fields=sb.CALLCHAIN, period=period, **options)
    app = sb.Binary(path, ["_start", "main", *weights])
    stream.run(10, comm, app)
    for name, count in weights.items():
        for _ in range(count):
            stream.sample(10, app["_start"], app["main"], app[name], period=period)
    return stream
