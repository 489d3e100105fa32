"""The command as it is built where clang or libbpf is missing."""

from harness import PROGRAMS, run
from recordings import record

PLAIN = PROGRAMS / "unspool-without-bpf"


def test_it_records_and_says_what_it_lacks(scratch):
    assert "bpf" not in run("ldd", PLAIN).stdout
    recording = record("--probe", "shop:*", "--", PROGRAMS / "shop", unspool=PLAIN)
    assert "bpf" not in recording.report["engine"] and recording.total("take_orders") > 0
    assert recording.report["instants"] == [{"name": "shop:sold", "count": 20}]
    assert "needs a build" in run(PLAIN, "record", "--engine", "bpf", "true", status=125).stderr
