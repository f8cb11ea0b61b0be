"""mixed.py LIBRARY PART...: runs Python and C in turn, and prints each part's own CPU time."""

import ctypes
import json
import os
import sys
import threading
import time

C = ctypes.CDLL(sys.argv[1])
C.c_left.argtypes = C.c_right.argtypes = [ctypes.c_int64]
MS = 1000000
spent = {}


def burn(ms):
    end = time.thread_time_ns() + ms * MS
    while time.thread_time_ns() < end:
        total = 0
        for turn in range(2000):
            total += turn * turn


def timed(name, function, *arguments):
    start = time.thread_time_ns()
    function(*arguments)
    spent[name] = spent.get(name, 0) + time.thread_time_ns() - start


class Shape:
    def area(self):
        burn(100)

    @property
    def größe(self):
        burn(30)

    class Inner:
        @staticmethod
        def 面积():
            def 𠀀():
                burn(30)

            𠀀()


def generator():
    for _ in range(10):
        yield burn(5)


async def inner_coroutine():
    burn(60)


async def coroutine():
    await inner_coroutine()


def drive():
    try:
        coroutine().send(None)
    except StopIteration:
        pass


def called_back():
    C.c_right(80 * MS)


def calls_c():
    C.c_calls_back(ctypes.CFUNCTYPE(None)(called_back))


def in_thread():
    burn(70)


def shares():
    timed("area", Shape().area)
    timed("größe", lambda: Shape().größe)
    timed("𠀀", Shape.Inner.面积)
    timed("generator", lambda: list(generator()))
    timed("inner_coroutine", drive)
    timed("called_back", calls_c)
    threads = [threading.Thread(target=timed, args=("in_thread", in_thread)) for _ in range(2)]
    for thread in threads:
        thread.start()
        thread.join()


def left():
    C.c_left(100000)


def right():
    C.c_right(100000)


def turns():
    for _ in range(2000):
        left()
        right()


def outranks():
    """No reader can preempt it, so each gets its turn only when it sleeps."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(2))
    dozes()


def banishes():
    """Moves the recorder's threads to another CPU than its own, as `taskset -a` would."""
    own, other = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {own})
    burn(200)
    for tid in os.listdir(f"/proc/{os.getppid()}/task"):
        os.sched_setaffinity(int(tid), {other})
    dozes()


def dozes():
    for _ in range(1000):
        left()
        left()
        doze()


def doze():
    time.sleep(0.0003)


def lines():
    """The line table steps back to the call, after its argument and after the loop's body."""
    count = 2
    while C.c_left(  # line of c_left
        20 * MS
    ) is not None and count:
        count -= 1
        # fmt: off
        C.c_right(  # line of c_right


            30 * MS
        )
        # fmt: on


def recurse(depth, through_c):
    """Such a stack takes milliseconds to read, and the reader then rests twice as long."""
    if not depth:
        burn(300)
    elif through_c:
        list(map(recurse, [depth - 1], [True]))
    else:
        recurse(depth - 1, False)


def deep():
    recurse(300, True)


def deeper():
    sys.setrecursionlimit(10000)
    recurse(5000, False)


def recompiled():
    """Each function's objects are likely to lie just where the last one's did."""
    for turn in range(40):
        name = ("left", "right")[turn % 2]
        source = f"def made_{name:_<5}():\n    C.c_{name}(4 * MS)\n"
        scope = {"C": C, "MS": MS}
        exec(compile(source, f"<{name:_<5}>", "exec"), scope)
        scope.popitem()[1]()


class Rare:
    def __imatmul__(self, _):
        burn(100)


def rare():
    """An operator that the compiler's training run has not seen."""
    value = Rare()
    value @= 1


def in_child():
    burn(100)


def forks():
    """From a thread, which the child then has as its first."""

    def fork():
        if not (pid := os.fork()):
            in_child()
            os._exit(0)
        os.waitpid(pid, 0)

    thread = threading.Thread(target=fork)
    thread.start()
    thread.join()


def hides():
    """Only the privileged may read a process that is not dumpable."""
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
    burn(200)


def nap():
    time.sleep(0.1)  # line of sleep


def waits():
    for _ in range(3):
        nap()


def parked():
    sys.stdin.read()


def serves():
    """Until its input ends."""
    thread = threading.Thread(target=parked)
    thread.start()
    print("ready", flush=True)
    while thread.is_alive():
        Shape().area()


for part in sys.argv[2:]:
    globals()[part]()
print(json.dumps(spent))
