"""What the tests of other tools' recordings share."""

import array
import fcntl
import json
import random
import subprocess
import termios
import time

import foreign
import harness

APP_BASE = 0x400000
APP_ID = bytes(range(1, 21))
FUNCTIONS = {"alpha": 0x100, "beta": 0x200, "main": 0x300}
ALPHA, BETA, MAIN = (APP_BASE + offset + 8 for offset in FUNCTIONS.values())


def app_image(base=APP_BASE, build_id=APP_ID, prefix="", **options):
    functions = {prefix + name: (base + offset, 0x40) for name, offset in FUNCTIONS.items()}
    return foreign.elf(base, functions, build_id, **options)


def host_features(w, step=64):
    cache = w.pack("6I", 1, 1, 1, 64, 64, 8) + w.string("Data") + w.string("32K") + w.string("0")
    return {
        "hostname": w.string("faraway", step),
        "release": w.string("2.6.99", step),
        "arch": w.string("x86_64", step),
        "cpus": w.pack("II", 2, 1),
        "memory": w.words(123456),
        "command": w.strings("perf", "record", "--", "app", "x", step=step),
        "events": w.event_names(),
        "topology": w.strings("0-1", step=step) + w.strings("0", "1", step=step)
        + w.pack("4I", 5, 0, 6, 0),
        "numa": w.pack("IIQQ", 1, 0, 1000, 500) + w.string("0-1", step),
        "pmus": w.pack("II", 1, 4) + w.string("cpu", step),
        "cache": cache,
        "memory_map": w.words(1, 4096, 1, 0, 8, 8, 3),
        "pmu_caps": w.pack("II", 1, 1) + w.string("branches") + w.string("32") + w.string("atom"),
    }  # fmt: skip


def samples_by_binary(report, event=0):
    return {name: row["samples"] for name, row in harness.binaries(report, event).items()}


class Case(harness.Case):
    def save(self, data, name="in.data"):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def read(self, data, *arguments, **options):
        """Converts these bytes to perf.data, and returns the report by function."""
        return self.report("-l", *arguments, self.save(data), **options)

    def output(self):
        return (self.dir / "perf.data").read_bytes()

    def refusal(self, data, *arguments):
        message = self.convert(*arguments, self.save(data), status=1).stderr
        self.assertFalse((self.dir / "perf.data").exists())
        return message

    def map_app(self, writer, pid, time=0, name="app", base=APP_BASE, **options):
        """Writes the program, and returns the record that maps it."""
        path = self.save(app_image(base, **options), name)
        return writer.mmap(pid, base, foreign.CODE_SIZE, str(path), time, foreign.CODE_OFFSET)

    def perf_lines(self, fields, *arguments, path="perf.data"):
        """Each line that perf script prints, as a list of words."""
        text = self.perf("script", "-f", "-i", path, "-F", fields, *arguments).stdout
        return [line.split() for line in text.splitlines() if line.strip()]

    def read_in_pieces(self, data, seed, largest, *arguments, status=0):
        """As read(), through a pipe in which each read finds just one piece of a random size."""
        sizes, unread, at = random.Random(seed), array.array("i", [0]), 0
        with open(self.dir / "report.json", "w+b") as out:
            command = (harness.program("kprof-convert"), "--json", "-l", *arguments, "-")
            process = self.start(
                *command, stdin=subprocess.PIPE, stdout=out, stderr=subprocess.DEVNULL, bufsize=0
            )
            while at < len(data) and process.poll() is None:
                fcntl.ioctl(process.stdin, termios.FIONREAD, unread)
                if unread[0]:
                    time.sleep(0.0001)
                else:
                    at += process.stdin.write(data[at : at + sizes.randint(1, largest)])
            process.stdin.close()
            self.assertEqual(process.wait(harness.TIMEOUT), status)
            out.seek(0)
            return json.load(out)
