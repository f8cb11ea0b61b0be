"""interpreter.py DEPTH work|stalls: does that under so many calls, and prints what it found."""

import sys
import time


def work():
    """The seconds that a fixed job takes."""
    start = time.perf_counter()
    for _ in range(3000):
        sorted(range(200), key=lambda x: sum(i * x for i in range(20)))
    return time.perf_counter() - start


def stalls():
    """The time lost in short stops, over the time run. Other programs' turns are longer."""
    ran = lost = 0
    last = time.perf_counter_ns()
    while ran < 500_000_000:
        now = time.perf_counter_ns()
        if now - last < 5000:
            ran += now - last
        elif now - last < 400_000:
            lost += now - last
        last = now
    return lost / ran


depth = int(sys.argv[1])
source = "".join(f"def f{i}(): return f{i + 1}()\n" for i in range(depth))
scope = {f"f{depth}": globals()[sys.argv[2]]}
exec(compile(source, "calls.py", "exec"), scope)
print("ready", flush=True)
print(scope["f0"]())
