"""A server on loopback that refuses what Pyroscope's POST /ingest refuses by default.

The rules are those of its API reference, and of its validation and flameql packages.
"""

import collections
import http.server
import re
import ssl
import threading
import urllib.parse

from pprof_file import Profile

Upload = collections.namedtuple("Upload", "labels profile body headers query")
SILENCE = object()


def labels_of(name):
    match = re.fullmatch(r"([\w.-]+)(?:\{([^{}]*)\})?", name, re.ASCII)
    if not match:
        raise ValueError(f"invalid application name: {name}")
    pairs = [("service_name", match[1]), ("pyroscope_spy", ""), ("__delta__", ""), ("__name__", "")]
    pairs += [tuple(pair.split("=", 1)) for pair in (match[2] or "").split(",") if pair]
    for key, value in pairs:
        if not re.fullmatch(r"[a-zA-Z_]\w{0,1023}", key, re.ASCII) or len(value.encode()) > 2048:
            raise ValueError(f"invalid label name '{key}'")
    if len(dict(pairs)) < len(pairs) or len(pairs) > 30:
        raise ValueError("duplicate label name, or too many")
    return {key: value for key, value in pairs if value}


def check(path, headers, body):
    url = urllib.parse.urlsplit(path)
    query = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True))
    if not url.path.endswith("/ingest") or query["format"] != "pprof":
        raise ValueError("not an upload of a pprof profile")
    if not 0 < int(query["from"]) < int(query["until"]):
        raise ValueError("no span of time")
    labels, profile = labels_of(query["name"]), Profile(body)
    if profile.size > 4 << 20 or len(profile.labels) > 16000:
        raise ValueError("the profile exceeds a limit")
    if len(profile.period_types) != 1:
        raise ValueError("no period type")
    for name, _ in profile.types + profile.period_types:
        if not re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII):
            raise ValueError(f"invalid sample type {name}")
    if any(labels.keys() & own.keys() for own in profile.labels):
        raise ValueError("duplicate label name")
    return Upload(labels, profile, body, headers, query)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server = self.server
        server.requests += 1
        answer = server.answer(server.requests, self.headers)
        if answer is SILENCE:
            server.closing.wait()
            return
        status, text, *headers = answer or (200, "")
        try:
            if status == 200:
                server.uploads.append(check(self.path, self.headers, body))
        except (ValueError, KeyError, OSError) as fault:
            status, text = 400, str(fault)
        self.send_response(status)
        for header in (("Content-Length", len(text.encode())), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """`answer(number, headers)` gives None to accept, SILENCE, or (status, text, header...)."""

    def __init__(self, answer=lambda *_: None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests, self.uploads = answer, 0, []
        self.closing = threading.Event()
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
