"""
A stand-in for Pyroscope's ingest API, on loopback, that decodes what it receives.

It has the default limits of Pyroscope's pkg/validation, checked in the order of its distributor.
"""

import contextlib
import gzip
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

BYTES_PER_SECOND, BURST, MAX_BYTES = 4 << 20, 2 << 20, 4 << 20
MAX_STACKS, MAX_DEPTH = 16000, 1000
OLDEST, NEWEST = -3600, 600  # seconds from now


def take_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields_of(data):
    """A protobuf message, as each field's number to its values."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = take_varint(data, at)
        value, at = take_varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def numbers(values):
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            number, at = take_varint(value, at)
            yield number


class Upload:
    """A request, with the field numbers of pprof's profile.proto."""

    def __init__(self, request):
        self.arrived = time.monotonic()
        self.headers = request.headers
        address = urlsplit(request.path)
        self.path, self.query = address.path, dict(parse_qsl(address.query))
        self.body = request.rfile.read(int(request.headers["Content-Length"]))
        self.plain = gzip.decompress(self.body)
        profile = fields_of(self.plain)
        self.date, self.stack_count = profile[9][0], len(profile[2])
        text = [string.decode() for string in profile[6]]
        self.types = [(text[each[1][0]], text[each[2][0]]) for each in map(fields_of, profile[1])]
        names = {each[1][0]: text[each[2][0]] for each in map(fields_of, profile[5])}
        places = {
            each[1][0]: [names[fields_of(line)[1][0]] for line in each[4]]
            for each in map(fields_of, profile[4])
        }
        self.stacks, self.labels, self.values = Counter(), set(), defaultdict(Counter)
        for sample in map(fields_of, profile[2]):
            outermost = list(numbers(sample[1]))[-MAX_DEPTH:]
            stack = [name for place in outermost for name in places[place]]
            self.stacks[tuple(reversed(stack))] += next(numbers(sample[2]))
            for (kind, _), value in zip(self.types, numbers(sample[2])):
                self.values[kind][";".join(reversed(stack))] += value
            self.labels |= {text[fields_of(label)[1][0]] for label in sample[3]}


class Limits:
    def __init__(self):
        self.allowance, self.since = BURST, time.monotonic()

    def status_for(self, upload):
        size = len(upload.plain)
        if size > MAX_BYTES:
            return 422
        earned = (upload.arrived - self.since) * BYTES_PER_SECOND
        self.allowance, self.since = min(BURST, self.allowance + earned), upload.arrived
        if size > self.allowance:
            return 429
        self.allowance -= size
        is_timely = OLDEST < upload.date / 1e9 - time.time() < NEWEST
        return 200 if is_timely and upload.stack_count <= MAX_STACKS else 422


def stored(server):
    """What a query gives: of profiles with the same labels and millisecond, only the first."""
    firsts = {
        (each.query["name"], each.date // 10**6): each for each in reversed(server.accepted)
    }
    return sum((each.stacks for each in firsts.values()), Counter())


@contextlib.contextmanager
def serving(answer=lambda server: 200, tls=None):
    """`answer` gives each request's status. Where that is 200, the limits have the last word."""
    limits = Limits()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(upload := Upload(self))
            status = answer(server)
            status = limits.status_for(upload) if status == 200 else status
            server.accepted += [upload] * (status == 200)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(str(self.headers).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.accepted = [], []
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
