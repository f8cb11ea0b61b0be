"""--push, against a server of our own."""

import base64
import collections
import random
import re
import subprocess
import threading
import time

import pyroscope
from harness import TIMEOUT, Case, need_feature, need_tool, program, wait_until
from stream_builder import CALLCHAIN, MS, START, Binary, Stream, example

APP = Binary("/example/app", ["_start", "main", "parse", "walk"])
SECRET = "s3cr3t-w0rd"


def steady(seconds):
    stream = Stream(fields=CALLCHAIN)
    stream.run(10, "app", APP)
    for second in range(seconds):
        stream.now = START + second * 1000 * MS
        stream.sample(10, APP["_start"], APP["parse"])
        stream.round()
    return stream.end()


class Push(Case):
    def setUp(self):
        super().setUp()
        need_feature("HAVE_LIBCURL")
        self.env = {k: v for k, v in self.env.items() if not k.startswith("KPROF_PUSH_")}
        self.env["no_proxy"] = "127.0.0.1"
        self.save(steady(1))

    def save(self, stream):
        (self.dir / "session.dat").write_bytes(bytes(stream))

    def serve(self, *arguments, **options):
        self.server = pyroscope.Server(*arguments, **options)
        self.addCleanup(self.server.close)
        return self.server.uploads

    def push(self, *flags, **options):
        return self.convert("--push", self.server.url, *flags, **options)

    def test_what_arrives_is_ours(self):
        need_tool("go")
        self.save(example())
        uploads = self.serve()
        result = self.push("--label", "zone=a b&c=%ü", "--weight", "samples")
        self.assertEqual((result.stdout, result.stderr), ("", "kprof-convert: pushed 4 profiles\n"))
        totals = collections.Counter()
        for upload in uploads:
            self.assertEqual(upload.labels["zone"], "a b&c=%ü")
            self.assertEqual(upload.profile.types, upload.profile.period_types)
            (self.dir / "arrived").write_bytes(upload.body)
            raw = self.run_command("go", "tool", "pprof", "-raw", "arrived").stdout
            values = re.findall(r"^ +(\d+): [\d ]+$", raw.split("Locations")[0], re.MULTILINE)
            totals[upload.profile.types[0]] += sum(map(int, values))
        clock, faults = (event["period"] for event in self.report()["events"])
        self.assertEqual(totals, {("cpu", "nanoseconds"): clock, ("page_faults", "count"): faults})

    def test_intervals_are_ten_seconds(self):
        self.save(steady(25))
        uploads = self.serve()
        self.convert("--push", self.server.url + "/", "--label", "service_name=web")
        spans = [(int(u.query["from"]) - 10**9, int(u.query["until"]) - 10**9) for u in uploads]
        self.assertEqual(spans, [(0, 10), (10, 20), (20, 24)])
        self.assertEqual([u.profile.total // MS for u in uploads], [10, 10, 5])
        self.assertEqual([u.labels for u in uploads], [{"service_name": "web"}] * 3)

    def test_services(self):
        container = "3f" * 32
        cases = {
            "/system.slice/nginx.service": "nginx",
            "/system.slice/system-sshd.slice/sshd@7-a:22.service/worker": "sshd",
            f"/kubepods.slice/pod1.slice/cri-containerd-{container}.scope": container[:12],
            f"/system.slice/docker.service/{container[::-1]}": container[::-1][:12],
            "/user.slice/user-1.slice/user@1.service/app.slice/sync.service": "sync",
            "/user.slice/user-1.slice/user@1.service/app.slice/term.scope": "my_tool_",
        }
        stream = Stream()
        for pid, path in enumerate(cases, 10):
            stream.run(pid, "my tool{", APP)
            words = stream.pack("8Q", stream.now, 0, pid, pid, 0, 0, 0, len(path))
            stream.sideband += stream.record(0x4B30, 8, words + path.encode())
            stream.fork(pid, pid + 100)
            stream.run(pid + 100, "my tool{", APP)
            stream.sample(pid, APP["walk"])
            stream.sample(pid + 100, APP["walk"])
        self.save(stream.end())
        uploads = self.serve()
        self.push()
        totals = {upload.labels["service_name"]: upload.profile.total for upload in uploads}
        self.assertEqual(totals, dict.fromkeys(cases.values(), 2 * MS))

    def test_a_large_profile_goes_in_parts(self):
        big = Binary("/example/big", [f"f{n}" for n in range(130)])
        wide = Binary("/example/wide", [f"{n}" + "w" * 50000 for n in range(100)], 0x800000)
        stream = Stream(fields=CALLCHAIN)
        stream.run(10, "big", big)
        stream.run(11, "wide", wide)
        for caller in big.names:
            for name in big.names:
                stream.sample(10, big[caller], big[name])
            stream.round()
        for name in wide.names:
            stream.sample(11, wide[name])
        self.save(stream.end())
        uploads = self.serve()
        self.push()
        self.assertEqual(sum(upload.profile.total for upload in uploads), 17000 * MS)
        self.assertEqual(len({upload.profile.time for upload in uploads}), 4)

    def test_what_may_pass_is_tried_again(self):
        self.save(steady(15))
        times, script = [], {1: (429, "slow down", ("Retry-After", 1)), 2: (500, ""), 4: (503, "")}
        uploads = self.serve(lambda number, _: times.append(time.monotonic()) or script.get(number))
        self.assertIn("429: slow down; trying again", self.push().stderr)
        self.assertEqual([upload.profile.total // MS for upload in uploads], [10, 5])
        self.assertGreaterEqual(times[1] - times[0], 1)
        self.assertGreaterEqual(times[2] - times[1], 0.3)

    def test_a_refusal_is_passed_on_and_counted(self):
        self.save(steady(15))
        self.serve(lambda number, _: (400, "too far\nin the \033past") if number == 1 else None)
        said = self.push().stderr
        self.assertIn("pushed 1 profile and dropped 1, with 10 samples", said)
        self.assertIn("400: too far in the \\x1bpast", said)
        self.assertEqual(self.server.requests, 2)

    def test_a_slow_or_dead_server_holds_up_nothing(self):
        converters = []
        for name in ("slow", "silent", "gone"):
            self.serve(lambda *_, name=name: pyroscope.SILENCE if name != "slow" else time.sleep(0.3))
            if name == "gone":
                self.server.close()
            command = ("--push", self.server.url, "--folded", f"{name}-%n", "-")
            pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
            converter = self.start(program("kprof-convert"), *command, **pipes)
            converter.stdin.write(bytes(steady(45)))
            converter.stdin.flush()
            wait_until((self.dir / f"{name}-4").exists, "the local files are written")
            converter.stdin.close()
            converters.append(converter)
        said = [converter.stderr.read().decode() for converter in converters]
        self.assertEqual([converter.wait() for converter in converters], [0, 1, 1])
        self.assertIn("pushed 5 profiles\n", said[0])
        for text in said[1:]:
            self.assertIn("pushed 0 profiles and dropped 5, with 45 samples", text)
        self.assertEqual(len(list(self.dir.glob("*-5"))), 3)

    def test_the_queue_is_bounded(self):
        rng, stream = random.Random(1), Stream()
        names = [base64.b64encode(rng.randbytes(37500)).decode() for _ in range(70)]
        wide = Binary("/example/wide", names)
        stream.run(10, "wide", wide)
        for _ in range(9):
            for name in names:
                stream.sample(10, wide[name])
            stream.now += 10_000 * MS
            stream.round()
        released = threading.Event()
        uploads = self.serve(lambda *_: released.wait(TIMEOUT) and None)
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        converter = self.start(program("kprof-convert"), "--push", self.server.url, "-", **pipes)
        converter.stdin.write(bytes(stream))
        converter.stdin.flush()
        self.assertTrue(any(b"the oldest profiles are dropped" in line for line in converter.stderr))
        released.set()
        wait_until(lambda: any(u.query["from"] == str(10**9 + 80) for u in uploads), "the newest")
        said = converter.communicate()[1].decode()
        arrived = len({upload.query["from"] for upload in uploads})
        self.assertIn(f"pushed {arrived} profiles and dropped {9 - arrived},", said)

    def test_credentials(self):
        uploads = self.serve()
        (self.dir / "secret").write_bytes(f"\ufeff{SECRET}\r\n\r\n".encode())
        basic = {"KPROF_PUSH_USER": "me", "KPROF_PUSH_PASSWORD_FILE": "secret"}
        encoded = base64.b64encode(f"me:{SECRET}".encode()).decode()
        token = {"KPROF_PUSH_TOKEN": SECRET, "KPROF_PUSH_TENANT": "team"}
        for env in (basic, token):
            self.push(env=env)
        headers = [(u.headers["Authorization"], u.headers["X-Scope-OrgID"]) for u in uploads]
        self.assertEqual(headers, [(f"Basic {encoded}", None), (f"Bearer {SECRET}", "team")])

        self.serve(lambda _, headers: (401, f"no such user: {headers['Authorization']}"))
        results = [self.push(env=env, status=1) for env in (basic, token)]
        self.assertIn("401: no such user", results[0].stderr)
        results.append(self.push(env={"KPROF_PUSH_TOKEN_FILE": SECRET}, status=1))
        results.append(self.push(env={"KPROF_PUSH_TOKEN": f"{SECRET}\nX: y"}, status=1))
        with_password = self.server.url.replace("//", f"//me:{SECRET}@")
        results.append(self.convert("--push", with_password, status=2))
        for result in results:
            self.assertNotRegex(result.stderr, f"{SECRET}|{encoded[:12]}")
        self.assertEqual(self.server.requests, 2)

    def test_no_redirect_is_followed(self):
        self.serve(lambda *_: (307, "", ("Location", "/elsewhere/ingest")))
        self.assertIn("307", self.push(status=1).stderr)
        self.assertEqual(self.server.requests, 1)

    def test_certificates_are_verified(self):
        need_tool("openssl")
        request = ("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test")
        files = ("-keyout", "key", "-out", "authority", "-addext", "subjectAltName=IP:127.0.0.1")
        self.run_command(*request, *files)
        both = self.dir / "both"
        both.write_text((self.dir / "key").read_text() + (self.dir / "authority").read_text())
        uploads = self.serve(certificate=both)
        self.assertIn("certificate", self.push(status=1).stderr)
        self.assertEqual(self.server.requests, 0)
        self.push(env={"SSL_CERT_FILE": "authority"})
        self.assertEqual(len(uploads), 1)

    def test_mistakes_are_refused_at_the_start(self):
        self.serve()
        for words, *labels in (
            ("not a label's name", "my key=1"),
            ("has no value", "zone"),
            ("reserved", "__name__=x"),
            ("is both", "service_name=a", "service_name=b"),
            ("refuses 'a b'", "service_name=a b"),
            ("no comma or brace", "a=1,b=2"),
            ("not printable", "a=\1"),
            ("room for", *(f"key{n}=1" for n in range(27))),
        ):
            self.assertIn(words, self.push(*(f"--label={x}" for x in labels), status=2).stderr)
        self.assertIn("http://", self.convert("--push", "127.0.0.1", status=2).stderr)
        self.assertIn("--label needs", self.convert("--label", "a=b", status=2).stderr)
        self.assertEqual(self.server.requests, 0)

    def test_other_runs_do_not_load_the_libraries(self):
        loaded = self.convert("-l", env={"LD_DEBUG": "files"}).stderr
        self.assertIn("libdw", loaded)
        self.assertNotRegex(loaded, "libcurl|curses")
