"""The limits in docs/limits.md on files, under caps on memory and CPU time."""

import gzip
import json
import os
import struct
import zlib
from pathlib import Path

import pytest
from harness import PROGRAMS, UNSPOOL, run, tool
from made_up import NATIVE, Frame, MadeUp, varint
from probe_tools import HOST, WIDE, hosting

MEGABYTE = 1 << 20
MAGIC = struct.pack("<Q", 0x0016547846040010)

pytestmark = pytest.mark.usefixtures("scratch")


def caps():
    return [tool("prlimit"), f"--as={400 * MEGABYTE}", "--cpu=5"]


def capped(*arguments, status):
    result = run(*caps(), UNSPOOL, *arguments, status=status)
    assert result.stderr.count("\n") <= 1 and len(result.stderr) < 300
    return result


def blob(name, kind, data):
    padded = [part + bytes(-len(part) % 8) for part in (name, data)]
    words = 1 + sum(map(len, padded)) // 8
    header = 5 | words << 4 | (0x8000 | len(name)) << 16 | len(data) << 32 | kind << 48
    return struct.pack("<Q", header) + b"".join(padded)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def packets(*messages):
    data = b"".join(field(1, message) for message in messages)
    pieces = (data[at : at + 30000] for at in range(0, len(data), 30000))
    return b"".join(blob(b"unspool.samples", 3, piece) for piece in pieces)


ONE_FRAME = field(12, field(19, field(1, 1)) + field(6, field(1, 1) + field(3, 1)))
SAMPLE = field(66, field(4, 1))


def stack(depth):
    return field(12, field(7, field(1, 1) + field(2, 1) * depth))


def report(data, status=0):
    Path("unspool.fxt").write_bytes(data)
    return capped("report", "--json", status=status)


def test_the_deepest_stack_that_is_recorded_can_be_shown():
    result = report(MAGIC + packets(ONE_FRAME, stack(65536), SAMPLE))
    assert result.stderr == "" and json.loads(result.stdout)["samples"] == 1
    assert capped("report", status=0).stderr == ""
    assert capped("export", "--format", "folded", status=0).stdout.count(";") == 65535


@pytest.mark.parametrize("depth, stacks", [(65536, 1), (4000, 200)])
def test_inlined_frames_cannot_multiply_without_end(depth, stacks):
    lines = field(61, field(1000, 1) + field(3, field(2, field(1, b"inlined")) * 256))
    result = report(MAGIC + packets(ONE_FRAME, lines, *[stack(depth)] * stacks, SAMPLE))
    assert "inlined frames" in result.stderr and json.loads(result.stdout)["samples"] == 1


def test_a_packet_that_claims_to_be_huge():
    huge = blob(b"unspool.samples", 3, b"\x0a" + varint(17 * MEGABYTE))
    result = report(MAGIC + packets(ONE_FRAME, stack(1), SAMPLE) + huge)
    assert "damaged" in result.stderr and json.loads(result.stdout)["samples"] == 1


def compressed(*messages, padding=0):
    data = zlib.compress(b"".join(field(1, message) for message in messages))
    return field(50, data) + field(1003, bytes(padding))


def run_of(periods, spacing):
    return field(8, 1000) + field(66, field(4, 1) + field(1003, periods) + field(1004, spacing))


@pytest.mark.parametrize(
    "make",
    [
        lambda: compressed(*[SAMPLE] * 100000),
        lambda: compressed(SAMPLE, field(1003, bytes(17 * MEGABYTE)), padding=MEGABYTE),
        lambda: compressed(compressed(SAMPLE)),
        lambda: field(50, zlib.compress(field(1, SAMPLE))[:-4] + b"oops"),
        lambda: field(50, zlib.compress(field(1, SAMPLE)[:-1])),
        lambda: run_of(0, 1),
        lambda: run_of(2**48, 0),
        lambda: run_of(1002, 1),
        lambda: run_of(3, 2**63),
    ],
    ids="dense huge nested checksum unfinished no-periods endless too-early overflowing".split(),
)
def test_packets_that_would_expand_too_far_or_wrongly(make):
    result = report(MAGIC + packets(compressed(ONE_FRAME, stack(1), SAMPLE), make()))
    assert "damaged" in result.stderr and json.loads(result.stdout)["samples"] == 1


def test_gzip_does_not_multiply_what_packets_may_hold():
    large = compressed(field(1003, bytes(8 * MEGABYTE)), padding=100000)
    whole = MAGIC + packets(ONE_FRAME, stack(1), SAMPLE, *[large] * 8)
    assert report(whole).stderr == ""
    result = report(gzip.compress(whole))
    assert "damaged" in result.stderr and json.loads(result.stdout)["samples"] == 1


def test_a_sample_of_very_many_periods_takes_little_memory():
    result = report(MAGIC + packets(ONE_FRAME, stack(1), run_of(2**47, 0)))
    assert result.stderr == "" and json.loads(result.stdout)["samples"] == 2**47


@pytest.mark.parametrize(
    "piece, count", [(b" " * 32, 600000), (b"[" * 30000 + b"\n", 1)], ids=["long", "deep"]
)
def test_facts_that_never_end(piece, count):
    assert "damaged" in report(MAGIC + blob(b"unspool.facts", 1, piece) * count).stderr


def test_more_inlined_frames_than_one_address_may_have():
    names = [f"f{depth}" for depth in range(300)]
    made = MadeUp().sample([Frame("f0", NATIVE, "a.c", 1, tuple((n, "a.c", 1) for n in names[1:]))])
    folded = capped("export", "--format", "folded", made.write(), status=0).stdout
    assert folded == ";".join(names[:256]) + " 1\n"


def test_too_many_providers():
    providers = (struct.pack("<Q", 1 << 4 | 1 << 16 | number << 20) for number in range(1, 5000))
    result = report(MAGIC + packets(ONE_FRAME, stack(1), SAMPLE) + b"".join(providers))
    assert "4,096 providers" in result.stderr and json.loads(result.stdout)["samples"] == 1


def test_tables_that_grow_without_end():
    text = b"x" * 32000
    header = 2 | (1 + len(text) // 8) << 4 | len(text) << 32
    strings = (struct.pack("<Q", header | slot << 16) + text for slot in range(1, 9000))
    with gzip.open("unspool.fxt", "wb", 1) as file:
        file.writelines([MAGIC, *strings])
    assert "256 MB" in capped("report", status=0).stderr


def test_dof_with_a_long_string():
    run(PROGRAMS / "darwin-cases", "arguments", env={**os.environ, "DOF_FOLDER": "."})
    path = min(Path().glob("*.dof"), key=lambda path: int(path.stem))
    image = path.read_bytes()
    start = image.index(b"item-sold")
    path.write_bytes(image[:start] + b"x" * 128 + image[start + 128 :])
    assert "damaged DOF" in capped("probes", path, status=1).stderr


@pytest.mark.parametrize("providers", [1, 20000])
def test_dof_whose_providers_share_their_probes(providers):
    strings, probes, provider = b"p\0", bytes(48 * 20000), struct.pack("<11I", 0, 1, *[0] * 9)
    count = 2 + providers
    sections, offset = [], 64 + 32 * count
    for kind, entry_size, data in [(8, 0, strings), (16, 48, probes), (15, 0, provider)]:
        sections.append(struct.pack("<4I2Q", kind, 1, 1, entry_size, offset, len(data)))
        offset += len(data)
    header = struct.pack("<4s3B9x4I4Q", b"\x7fDOF", 2, 1, 3, 0, 64, 32, count, 64, *[offset] * 2, 0)
    table = sections[0] + sections[1] + sections[2] * providers
    Path("a.dof").write_bytes(header + table + strings + probes + provider)
    result = capped("probes", "a.dof", status=int(providers > 1))
    assert "damaged DOF" in result.stderr if providers > 1 else "p:p" in result.stdout


@pytest.mark.parametrize("flags, most", [(0, 12), (WIDE, 32)])
def test_signatures(flags, most):
    with hosting(*caps(), HOST) as host:
        host.do(f"provider shop {flags}", "probe longest " + ",".join(["int"] * most))
        for count in (most + 1, 200):
            result, message = host.ask("probe longer " + ",".join(["int"] * count))
            assert result < 0 and str(most) in message


def test_a_recording_that_does_not_fit_in_memory():
    begin = struct.pack("<QQQQ", 4 | 4 << 4 | 2 << 16, 1, 1, 1)
    bomb = gzip.compress(MAGIC) + gzip.compress(begin * 100000) * 1000
    assert "out of memory" in report(bomb, status=1).stderr


@pytest.mark.parametrize(
    "verb", [["report"], ["cat"], ["probes"], ["dtrace", "-h", "-o", "h", "-s"]]
)
def test_a_file_with_no_end(verb):
    said = capped(*verb, "/dev/zero", status=1).stderr
    assert "/dev/zero" in said and "memory" not in said


SCRIPTS = {
    "size": ("provider a {};" + " " * MEGABYTE, "larger than"),
    "providers": ("".join(f"provider p{i:x}{{}}" for i in range(60000)), "1024 providers"),
    "brackets": ("provider a { probe b(int (*c)" + "(" * 900000, "expected"),
    "line ends": ("\r\n" * 500000, "expected `provider`"),
    "typedefs": (
        "typedef int t0;" + "".join(f"typedef t{i} *t{i + 1};" for i in range(40000)),
        "expected `provider`",
    ),
    "arguments": ("provider a { probe b(" + "char*," * 10000 + "int); };", "12"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_provider_definitions(name):
    text, words = SCRIPTS[name]
    Path("a.d").write_bytes(text.encode())
    assert words in capped("dtrace", "-h", "-s", "a.d", status=1).stderr
