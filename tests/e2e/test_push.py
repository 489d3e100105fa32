"""`record --push`, against a server that is well, failing, hanging or absent."""

import base64
import contextlib
import os
import re
import socket
import ssl
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, UNSPOOL, run, started, tool
from made_up import MS, START, Frame, MadeUp
from pyroscope import BURST, serving, stored
from recordings import Recording, wait_until
from series import files, periods, samples_taken

KNOWN = PROGRAMS / "known_stacks"
SECRET = "open-sesame"

pytestmark = pytest.mark.usefixtures("scratch")


def environment(**variables):
    """Without any proxy's settings."""
    return {"PATH": os.environ["PATH"], **variables}


def push(url, *options, seconds=0.05, command=None, status=0, **variables):
    command = ["--", *(command or [KNOWN, "alternate", seconds])]
    words = [UNSPOOL, "record", "--no-setup", "--push", url, *options, *command]
    result = run(*words, env=environment(**variables), status=status)
    assert SECRET not in result.stdout + result.stderr
    return result.stderr


@contextlib.contextmanager
def pushing(url, *options):
    """A recorder of a busy program, whose last words are in `.said` afterwards."""
    command = [UNSPOOL, "record", "--push", url, "--every", 0.1, *options, KNOWN, "alternate", 60]
    with started(*command, env=environment(), stderr=subprocess.PIPE) as recorder:
        try:
            yield recorder
        finally:
            recorder.terminate()
        recorder.said = recorder.communicate(timeout=60)[1]


def account(said):
    """The periods that were sent, all of them, and the samples that were not."""
    found = re.search(r"pushed (\d+) of (\d+) periods to \S+?(?:; the rest had (\d+) .*)?\n", said)
    return [int(number or 0) for number in found.groups()]


def test_each_period_arrives_as_it_is_in_its_file():
    began = time.time()
    with serving() as server:
        options = ["--every", 0.2, "--label", "region=västra 1&2", "--push-tenant", "team"]
        said = push(server.url + "/", "--engine", "perf", "--keep", 999, *options, seconds=0.5)
    recordings = [recording for recording in periods() if recording.samples]
    assert account(said) == [len(recordings), len(recordings), 0] and len(recordings) > 1
    sent = [upload.stacks for upload in server.accepted]
    assert sent == [recording.stacks_as_shown for recording in recordings]
    for upload in server.accepted:
        assert (upload.path, upload.query["format"]) == ("/ingest", "pprof")
        assert upload.query["name"] == f"known_stacks{{host={os.uname()[1]},region=västra 1&2}}"
        assert began - 1 < int(upload.query["from"]) < int(upload.query["until"]) < time.time() + 1
        assert upload.headers["X-Scope-OrgID"] == "team" and "Authorization" not in upload.headers
        assert ("cpu", "nanoseconds") in upload.types and upload.labels == {"process"}


def test_a_password_from_the_environment_reaches_the_server_alone():
    command = ["sh", "-c", f"env; {KNOWN} alternate 0.05"]
    with serving() as server:
        options = ["--keep", 0, "--label", "service_name=shop"]
        push(server.url + "/a/ingest", *options, command=command, UNSPOOL_PUSH_AUTH=f"me:{SECRET}")
    upload = server.accepted[0]
    assert base64.b64decode(upload.headers["Authorization"][6:]) == f"me:{SECRET}".encode()
    assert upload.path == "/a/ingest" and upload.query["name"].startswith("shop{")
    assert os.listdir() == [] and b"alternate 0.05" not in upload.plain


@pytest.mark.parametrize("status, advice", [(401, "--push-auth"), (307, "address")])
def test_a_refusal_is_counted_and_neither_repeated_nor_followed(status, advice):
    Path("token").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    with serving(lambda server: status) as server:
        said = push(server.url, "--push-auth", "token", "--every", 1000)
    assert [each.headers["Authorization"] for each in server.requests] == [f"Bearer {SECRET}"]
    assert account(said) == [0, 1, samples_taken(said)] and advice in said


@pytest.mark.full
def test_retries_back_off_and_lose_nothing():
    with serving(lambda server: {1: 503, 2: 429}.get(len(server.requests), 200)) as server:
        with pushing(server.url, "--every", 0.5) as recorder:
            wait_until(lambda: server.accepted)
    first, second, third = server.requests[:3]
    assert first.body == second.body == third.body
    assert second.arrived - first.arrived >= 0.5 and third.arrived - second.arrived >= 1
    assert sum(each.stacks.total() for each in server.accepted) == samples_taken(recorder.said)
    assert "again" in recorder.said


def made_up(path, stacks, seconds=10):
    """A period that has just ended, with a sample of each stack."""
    made = MadeUp()
    for stack in stacks:
        made.sample(stack)
    made.now = max(made.now, START + seconds * 1000 * MS)
    made.facts["epoch"] = time.time_ns() - made.now
    return made.write(path)


def push_files(server, *paths):
    return run(PROGRAMS / "push_files", server.url, *paths, env=environment()).stderr


@pytest.mark.variants
@pytest.mark.parametrize(
    "stacks",
    [
        [(f"a{i}", f"b{j}") for i in range(130) for j in range(130)],
        [("main", f"{i}" + "x" * 5000) for i in range(1000)],
    ],
    ids=["many stacks", "many bytes"],
)
def test_a_large_period_arrives_in_parts_that_add_up(stacks):
    with serving() as server:
        said = push_files(server, made_up("large", stacks))
    assert account(said) == [1, 1, 0] and stored(server) == Counter(stacks)
    assert len(server.requests) == len(server.accepted) > 1


def test_a_stack_that_the_server_would_cut_keeps_its_leaf_and_is_labelled():
    fits, too_deep = (("main", *["down"] * depth, "leaf") for depth in (998, 999))
    inlining = Frame("down", file="down.c", inlined=(("inner", "down.c", 1),))
    with serving() as server:
        push_files(server, made_up("deep", [fits, too_deep, ["main", *[inlining] * 999]]))
    assert set(stored(server)) == {
        fits,
        ("[incomplete: too deep for the server]", *too_deep[2:]),
        ("main", *["down", "inner"] * 999),
    }


def test_a_period_of_hours_is_not_too_old():
    with serving() as server:
        assert account(push_files(server, made_up("long", [["main"]], seconds=7200))) == [1, 1, 0]


def test_what_can_never_fit_is_tried_once():
    huge = [f"{i}" + "x" * 5000 for i in range(BURST // 5000 + 1)]
    with serving() as server:
        said = push_files(server, made_up("huge", [huge, ["main"]]))
    assert len(server.requests) == 2 and stored(server) == {("main",): 1}
    assert account(said) == [0, 1, 1]


@pytest.mark.full
def test_a_body_that_is_always_refused_lets_the_others_pass_and_is_given_up():
    def answer(server):
        return 429 if server.requests[-1].body == server.requests[0].body else 200

    def tries(requests):
        return sum(each.body == server.requests[0].body for each in requests)

    with serving(answer) as server:
        with pushing(server.url, "--every", 0.5) as recorder:
            wait_until(lambda: tries(server.requests) >= 6 and tries(server.requests[-4:]) == 0)
    sent, made, unsent_samples = account(recorder.said)
    assert tries(server.requests) < 10
    assert sent == made - 1 and unsent_samples == server.requests[0].stacks.total()
    assert stored(server).total() + unsent_samples == samples_taken(recorder.said)


def test_the_last_period_is_retried_too():
    with serving(lambda server: 503 if len(server.requests) == 1 else 200) as server:
        assert account(push(server.url)) == [1, 1, 0]


@pytest.mark.full
def test_a_hanging_server_stalls_nothing_and_the_backlog_is_bounded():
    def answer(server):
        if len(server.requests) == 1:
            wait_until(lambda: len(files()) > 45)
        return 200

    with serving(answer) as server:
        with pushing(server.url, "--keep", 1000) as recorder:
            wait_until(lambda: len(server.accepted) > 1)
    sent, made, unsent_samples = account(recorder.said)
    assert sent == len(server.accepted) < made
    received = sum(each.stacks.total() for each in server.accepted)
    assert received + unsent_samples == samples_taken(recorder.said)
    assert sum(Recording(path).samples for path in files()[35:38]) > 0


def test_an_absent_server_is_named_once_and_changes_no_exit_status():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said = push(f"http://127.0.0.1:{closed.getsockname()[1]}", "--every", 0.1, seconds=0.2)
    assert said.count("cannot push") == 1 and account(said)[::2] == [0, samples_taken(said)]


def test_a_certificate_is_checked():
    request = "req -x509 -newkey ed25519 -nodes -keyout key -out certificate -subj /CN=test"
    run(tool("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    with serving(tls=tls) as server:
        assert "certificate" in push(server.url) and server.requests == []
        assert account(push(server.url, SSL_CERT_FILE="certificate"))[0] > 0


def test_bad_requests():
    Path("utf-16").write_text(SECRET, "utf-16")
    Path("two").write_text(f"{SECRET}\nX-Other: header\n")
    with serving() as server:
        for url, options, words in [
            (server.url.replace("//", f"//me:{SECRET}@"), [], "UNSPOOL_PUSH_AUTH"),
            (f"{server.url}/?key={SECRET}", [], "no query"),
            (server.url.removeprefix("http://"), [], "http://"),
            (server.url, ["--label", "a=b,c=d"], "repeat --label"),
            (server.url, ["--label", "two words=b"], "NAME=VALUE"),
            (server.url, ["--label", "service_name=a b"], "letters"),
            (server.url, ["--push-auth", f"me:{SECRET}"], "No such file"),
            (server.url, ["--push-auth", "utf-16"], "UTF-8"),
            (server.url, ["--push-auth", "two"], "one line"),
        ]:
            said = push(url, *options, status=125)
            assert words in said and said.count("\n") == 1
    assert server.requests == files() == []


def test_libcurl_is_not_linked():
    assert "libcurl" not in run("ldd", UNSPOOL).stdout
