"""Runs one unittest module and reports each test as TAP: tap.py MODULE.py [NAME_PART...]"""

import importlib.util
import os
import pathlib
import signal
import sys
import time
import unittest


class TapResult(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.count = 0
        self.started = time.monotonic()

    def report(self, ok, test, directive="", detail=""):
        self.count += 1
        name = test.id().split(".", 1)[-1].replace("#", "")
        print(f"{'ok' if ok else 'not ok'} {self.count} - {name}{directive}")
        for line in detail.splitlines():
            print(f"# {line}")
        print(f"# {time.monotonic() - self.started:.1f} s", flush=True)
        self.started = time.monotonic()

    def addSuccess(self, test):
        self.report(True, test)

    def addSkip(self, test, reason):
        self.report(True, test, f" # SKIP {reason}")

    def addError(self, test, err):
        super().addError(test, err)
        self.report(False, test, detail=self.errors[-1][1])

    addFailure = addError

    def addSubTest(self, test, subtest, err):
        if err:
            self.addError(subtest, err)


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def forget_the_caller():
    """Programs under test would inherit what nohup, a shell's `&` or a strict umask has set."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.umask(0o022)


def main(path, *name_parts):
    forget_the_caller()
    sys.path.insert(0, str(pathlib.Path(__file__).parent))
    spec = importlib.util.spec_from_file_location(pathlib.Path(path).stem, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    tests = cases(unittest.defaultTestLoader.loadTestsFromModule(module))
    chosen = [t for t in tests if not name_parts or any(p in t.id() for p in name_parts)]
    result = TapResult()
    unittest.TestSuite(chosen).run(result)
    print(f"1..{result.count}")
    return 0 if result.wasSuccessful() and result.count else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
