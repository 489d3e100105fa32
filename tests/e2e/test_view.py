"""Who `unspool view` answers, and how it starts and stops."""

import http.client
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import AS_USER, UNSPOOL, need_root, run, started
from made_up import shop
from viewing import headless, viewing


def fetch(url, path=None, host=None, method="GET"):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    connection.request(method, path or address.path, headers={"Host": host or address.netloc})
    response = connection.getresponse()
    return response.status, response.read()


def test_only_the_secret_path_on_loopback_is_served(scratch):
    with viewing(shop().write(), "--thread", "worker-1") as server:
        address = urlsplit(server.url)
        status, page = fetch(server.url)
        assert status == 200 and b"300 samples" in page and b"peek" not in page
        for _ in range(2):
            assert fetch(server.url + "recording") == (200, Path("unspool.fxt").read_bytes())
        assert fetch(server.url, host="localhost:9")[0] == 200

        for path in ["/", "/recording", address.path[:-2] + "/", address.path + "../unspool.fxt"]:
            assert fetch(server.url, path)[0] == 404
        for host in ["example.invalid", "localhost.example.invalid", "127.0.0.1.invalid:80"]:
            assert fetch(server.url, host=host)[0] == 403
        assert fetch(server.url, method="POST")[0] == 405

        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        assert f"0100007F:{address.port:04X}" in [row[1] for row in rows if row[3] == "0A"]
        with viewing() as other:
            assert len(address.path) > 32 and urlsplit(other.url).path != address.path

        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
        assert f"ssh -N -L {address.port}:127.0.0.1:{address.port}" in server.stderr.read()


def test_the_browser_is_given_the_address(scratch):
    opened = scratch / "opened"
    with viewing(shop().write(), BROWSER="sh -c 'echo $0 >new && mv new opened'") as server:
        deadline = time.monotonic() + 60
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert opened.read_text().strip() == server.url


@pytest.mark.parametrize("options, status", [([], 403), (["--no-open"], 200)])
def test_an_address_that_was_on_a_command_line_serves_only_its_user(scratch, options, status):
    need_root()
    script = """if True:
        import http.client, sys, urllib.parse
        address = urllib.parse.urlsplit(sys.argv[1])
        for host in "127.0.0.1", "::ffff:127.0.0.1":
            connection = http.client.HTTPConnection(host, address.port)
            connection.request("GET", address.path, headers={"Host": "localhost"})
            print(connection.getresponse().status)"""
    with viewing(shop().write(), *options, BROWSER="true") as server:
        assert any("serving" in line for line in server.stderr)
        fetching = [sys.executable, "-c", script, server.url]
        assert run(*fetching).stdout.split() == ["200"] * 2
        assert run(*AS_USER, *fetching).stdout.split() == [str(status)] * 2


def test_a_port_that_is_taken(scratch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run(UNSPOOL, "view", shop().write(), "--port", port, status=1, env=headless())
    assert "already in use" in result.stderr and "--port" in result.stderr


def test_record_goes_on_to_view_and_keeps_the_commands_status(scratch):
    command = [UNSPOOL, "record", "--view", "--", "sh", "-c", "exit 3"]
    with started(*command, stderr=subprocess.PIPE, env=headless()) as recorder:
        url = next(line for line in recorder.stderr if line.startswith("http")).strip()
        assert b"exit 3" in fetch(url)[1]
        recorder.terminate()
        assert recorder.wait(60) == 3 and recorder.stdout.read() == ""
    run(UNSPOOL, "record", "--view", "--", "./absent", status=127, env=headless())
