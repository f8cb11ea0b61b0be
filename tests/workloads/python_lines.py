"""Prints the line tables of a few modules, each with the lines that this Python finds in it."""

import dis
import json
import selectors
import sys


def each_code(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from each_code(constant)


def lines_of(code):
    """By instruction; None where it has none."""
    offsets = range(0, len(code.co_code), 2)
    if sys.version_info < (3, 10):
        starts = dict(dis.findlinestarts(code))
        return [starts[max(start for start in starts if start <= at)] for at in offsets]
    found = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
    return [found.get(offset) for offset in offsets]


LONG_STEPS = "def f(x):\n while g(\n" + "\n" * 5000 + " x): x = [" + "x, " * 400 + "]\n"
sources = [open(module.__file__).read() for module in (dis, selectors)] + [LONG_STEPS]
table = "co_lnotab" if sys.version_info < (3, 10) else "co_linetable"
codes = [code for source in sources for code in each_code(compile(source, "source", "exec"))]
print(json.dumps([(c.co_firstlineno, getattr(c, table).hex(), lines_of(c)) for c in codes]))
