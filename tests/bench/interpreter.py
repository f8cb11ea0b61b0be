"""interpreter.py DEPTH TURNS: works under so many calls, and prints the nanoseconds that it took."""

import sys
import time

depth, turns = map(int, sys.argv[1:])
source = "".join(f"def f{i}(): f{i + 1}()\n" for i in range(depth))
source += f"def f{depth}(): sorted(range(200), key=lambda x: sum(i * x for i in range(20)))\n"
scope = {}
exec(compile(source, "calls.py", "exec"), scope)
print("ready", flush=True)
start = time.perf_counter_ns()
for _ in range(turns):
    scope["f0"]()
print(time.perf_counter_ns() - start)
