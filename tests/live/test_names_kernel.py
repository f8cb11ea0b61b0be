"""Kernel names come only from a source that describes the kernel that was recorded."""

import functools
import json
import pathlib
import re

import foreign
import foreign_case
import harness
from harness import NOBODY, symbols
from naming import NO_CACHE, UNKNOWN, NamesCase

KERNEL = "[kernel.kallsyms]"
SLIDE = 0x1200000
BOOT_ID = "/proc/sys/kernel/random/boot_id"
# Long enough for the recorder to store the names that it hit.
ZEROS = ("timeout", "0.2", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
TIMED_OUT = 124


@functools.cache
def running_kernel():
    """The (address, type, name) of each of its own symbols."""
    lines = (line.split() for line in pathlib.Path("/proc/kallsyms").read_text().splitlines())
    return [(int(words[0], 16), *words[1:]) for words in lines if len(words) == 3]


def listing(entries):
    return "".join(f"{address:016x} {kind} {name}\n" for address, kind, name in entries)


def marked(name):
    """A name that shows where it came from."""
    return name if name in ("_text", "_stext", "_etext") else f"given_{name}"


class ThisKernel(NamesCase):
    def setUp(self):
        super().setUp()
        harness.need_root()
        if not any(address for address, _, _ in running_kernel()):
            self.skipTest("the kernel hides its addresses")

    def record_kernel(self):
        """Returns the names that the recording gives by itself."""
        self.record("-e", "cpu-clock:k", NO_CACHE, "--", *ZEROS, status=TIMED_OUT)
        counts = self.names(KERNEL)
        self.assertGreater(sum(counts.values()), 10 * counts[UNKNOWN], counts)
        return counts

    def with_files(self, files, *command, **options):
        """Runs one of our programs in a private namespace, where files of /proc have other text."""
        self.need_namespaces()
        script = ""
        for path, text in files.items():
            (self.dir / pathlib.Path(path).name).write_text(text)
            script += f"mount --bind {pathlib.Path(path).name} {path} && "
        unshare = ("unshare", "-m", "sh", "-c", script + 'exec "$@"', "-")
        return self.run_command(*unshare, harness.program(command[0]), *command[1:], **options)

    def record_hidden(self, files=()):
        """As under kptr_restrict."""
        harness.need_perf_events()
        files = {"/proc/kallsyms": listing((0, *e[1:]) for e in running_kernel()), **dict(files)}
        command = ("kprof-record", "-e", "cpu-clock:k", NO_CACHE, "--", *ZEROS)
        self.with_files(files, *command, status=TIMED_OUT)
        return files

    def kallsyms(self, entries):
        (self.dir / "given").write_text(listing(entries))
        return ("--kallsyms", "given")

    def vmlinux(self, build_id, slide, name, size):
        """A kernel that was linked `slide` below the running one, with one function."""
        at = {name: address - slide for address, _, name in running_kernel()}
        functions = {"_text": (at["_text"], 1), "_stext": (at["_stext"], 1)}
        functions["given"] = (at[name], size)
        (self.dir / "vmlinux").write_bytes(foreign.elf(at["_text"], functions, build_id))
        return ("--vmlinux", "vmlinux")

    def recorded_id(self):
        return bytes.fromhex(harness.binaries(self.report())[KERNEL]["build_id"])

    def test_the_names_are_perfs(self):
        ours = self.record_kernel()
        hottest = ours.most_common(1)[0][0]
        theirs = self.perf_names(KERNEL).most_common(1)[0][0]
        address = {name: address for address, _, name in running_kernel()}
        self.assertEqual(address[hottest], address[theirs])

    def test_roots_names_are_there_for_a_plain_user(self):
        counts = self.record_kernel()
        (self.dir / "session.dat").chmod(0o644)
        self.assertEqual(self.names(KERNEL, "--no-perf-data", user=NOBODY), counts)

    def test_kallsyms_of_another_boot_is_moved_into_place(self):
        hottest, samples = self.record_kernel().most_common(1)[0]
        given = self.kallsyms((a and a - SLIDE, t, marked(n)) for a, t, n in running_kernel())
        self.assertEqual(self.names(KERNEL, *given)[marked(hottest)], samples)
        self.assertNotIn("unverified", self.summary("-l", *given))

    def test_kallsyms_of_another_kernel_is_refused(self):
        counts = self.record_kernel()
        moved = ((a if n == marked(n) else a + 1, t, marked(n)) for a, t, n in running_kernel())
        given = self.kallsyms(moved)
        self.assertEqual(self.names(KERNEL, *given), counts)
        self.assertIn("not of the recorded kernel", self.convert("-l", *given).stderr)

    def test_vmlinux_is_moved_into_place_if_it_has_the_id(self):
        counts = self.record_kernel()
        hottest, samples = counts.most_common(1)[0]
        start = next(address for address, _, name in running_kernel() if name == hottest)
        size = min(address for address, _, _ in running_kernel() if address > start) - start
        given = self.vmlinux(self.recorded_id(), SLIDE, hottest, size)
        self.assertEqual(self.names(KERNEL, *given)["given"], samples)
        self.vmlinux(foreign_case.APP_ID, SLIDE, hottest, size)
        self.assertEqual(self.names(KERNEL, *given), counts)
        self.assertIn("another build id", self.convert("-l", *given).stderr)

    def test_hidden_addresses_give_no_names_and_one_note(self):
        files = self.record_hidden()
        summary = self.with_files(files, "kprof-convert", "-l").stdout
        self.assertEqual(summary.count("kptr_restrict"), 1, summary)
        report = json.loads(self.with_files(files, "kprof-convert", "-l", "--json").stdout)
        self.assert_nameless(symbols(report, KERNEL))
        self.assertNotEqual(self.names(KERNEL).most_common(1)[0][0], UNKNOWN, "root sees them")

    def test_the_converter_reads_the_symbols_once_a_boot(self):
        self.record_hidden()
        counts = self.names(KERNEL, NO_CACHE)
        hottest, samples = counts.most_common(1)[0]
        (self.dir / "cache").mkdir()
        self.assertEqual(self.names(KERNEL, "--buildid-dir", "cache"), counts)
        renamed = {"/proc/kallsyms": listing((a, t, marked(n)) for a, t, n in running_kernel())}
        for flags, name in (("--buildid-dir", "cache"), hottest), ((NO_CACHE,), marked(hottest)):
            report = self.with_files(renamed, "kprof-convert", "-l", "--json", *flags).stdout
            self.assertEqual(symbols(json.loads(report), KERNEL)[name], samples, flags)

    def test_this_boots_names_are_not_another_boots(self):
        self.record_hidden({BOOT_ID: "00000000-0000-4000-8000-000000000000\n"})
        self.assert_nameless(self.names(KERNEL))
        self.assertIn("not of this boot", self.summary("-l"))
        given = self.vmlinux(self.recorded_id(), SLIDE, "_stext", 1 << 30)
        self.assert_nameless(self.names(KERNEL, *given))
        self.assertIn("--vmlinux cannot be placed", self.summary("-l", *given))


TEXT, MODULES = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
KALLSYMS = f"""\
0000000000000000 A fixed_percpu_data
{TEXT:x} T _text
{TEXT:x} T _stext
{TEXT:x} T startup_64
{TEXT + 0xA00:x} t do_idle
{TEXT + 0xF00:x} T _etext
{TEXT + 0x2000:x} D jiffies
{MODULES + 0x10:x} t snd_pcm_write\t[snd_pcm]
{MODULES + 0x1100:x} t ext4_read\t[ext4]
"""


class OtherKernel(foreign_case.Case):
    NAMES = {KERNEL: {"startup_64": 1, "do_idle": 1, UNKNOWN: 1},
             "[snd_pcm]": {"snd_pcm_write": 1}, "[ext4]": {"ext4_read": 1, UNKNOWN: 1}}

    def recording(self, slide=0):
        w, text = foreign.Writer(), TEXT + slide
        mappings = ((text, 0x4000, KERNEL + "_text", text),
                    (MODULES, 0x1000, "/lib/modules/snd-pcm.ko.xz", 0),
                    (MODULES + 0x1000, 0x1000, "[ext4]", 0))
        data = b"".join(w.mmap(foreign.NO_PID, *m[:3], 1, m[3], foreign.KERNEL) for m in mappings)
        hits = [text + n for n in (8, 0xA08, 0xF08)] + [MODULES + n for n in (0x18, 0x1008, 0x1108)]
        data += b"".join(w.sample(7, ip, 2, foreign.KERNEL) for ip in hits)
        return w.perf_file(data, hostname=w.string("faraway"))

    def names(self, text, slide=0):
        report = self.read(self.recording(slide), "--kallsyms", self.save(text.encode(), "given"))
        return {binary: dict(symbols(report, binary)) for binary in self.NAMES}

    def test_each_module_has_its_own_names(self):
        self.assertEqual(self.names(KALLSYMS), self.NAMES)
        self.assertIn("unverified", self.convert("-l", "--kallsyms", "given", "in.data").stdout)

    def test_modules_have_no_names_from_another_boot(self):
        nameless = {"[snd_pcm]": {UNKNOWN: 1}, "[ext4]": {UNKNOWN: 2}}
        self.assertEqual(self.names(KALLSYMS, SLIDE), {**self.NAMES, **nameless})

    def test_a_copy_as_people_save_it(self):
        forms = (KALLSYMS.replace("\n", "\r\n"), KALLSYMS.replace("\n", "\n\n \n"),
                 "\ufeff" + KALLSYMS.rstrip(), KALLSYMS.replace("\t", "   "),
                 KALLSYMS.replace("\n", "\r"),
                 re.sub(r"(?m)^\w+ \w", lambda match: match[0].swapcase(), KALLSYMS),
                 re.sub(r"(?m)^(?=\w)", "  0x", KALLSYMS),
                 "".join(reversed(KALLSYMS.splitlines(keepends=True))))
        for text in forms:
            self.assertEqual(self.names(text), self.NAMES, repr(text))

    def test_a_copy_with_hidden_addresses(self):
        names = self.names(re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS))
        self.assertEqual({name for counts in names.values() for name in counts}, {UNKNOWN})
        summary = self.convert("-l", "--kallsyms", "given", "in.data").stdout
        self.assertEqual(summary.count("kptr_restrict"), 1, summary)

    def test_this_machines_names_are_not_used(self):
        self.assertEqual(list(symbols(self.read(self.recording()))), [UNKNOWN])
