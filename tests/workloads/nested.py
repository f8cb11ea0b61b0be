"""Burns time three Python calls deep."""

import time


def inner():
    total = 0
    for turn in range(200):
        total += turn * turn
    return total


def middle():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        for _ in range(100):
            inner()


def outer():
    middle()


outer()
