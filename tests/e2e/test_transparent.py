"""On a real terminal, `record -- COMMAND` behaves as `env COMMAND` does."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest
from harness import UNSPOOL, started
from recordings import Recording, wait_until

# Prints each signal as it comes, until its input ends.
LISTENER = """
import os, signal, sys
numbers = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM, signal.SIGINT, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
while (number := signal.sigwaitinfo(numbers).si_signo) != signal.SIGRTMIN:
    print("got", number, flush=True)
"""


class Shell:
    """An interactive bash on a pseudo-terminal."""

    def __init__(self):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            for number in signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP:
                signal.signal(number, signal.SIG_DFL)  # a background job ignores them
            environment = {"PATH": os.environ["PATH"], "PS1": "prompt> ", "TERM": "dumb"}
            os.execve("/bin/bash", ["bash", "--norc", "--noediting", "-i"], environment)
        self.unread = ""
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.terminal, text.encode())

    def expect(self, pattern):
        """Returns all that was shown up to the end of the match."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.terminal], [], [], 30)[0], self.unread
            self.unread += os.read(self.terminal, 4096).decode()
        shown, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return shown

    def status(self):
        self.type("echo status=$?\n")
        return int(self.expect(r"status=\d+\r\nprompt> ").split("=")[-1].split()[0])


@pytest.fixture
def shell(scratch):
    (scratch / "listener.py").write_text(LISTENER)
    shell = Shell()
    yield shell
    os.close(shell.terminal)
    os.waitpid(shell.pid, 0)


@pytest.fixture(params=["env", "record", "record --wall --engine pause"])
def runner(request):
    """`env` shows that each test expects what the system does."""
    return "env" if request.param == "env" else f"{UNSPOOL} {request.param} --"


@pytest.mark.variants
@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "leader"])
def test_a_signal_arrives_once(shell, runner, number, send):
    shell.type(f"{runner} /usr/bin/python3 listener.py\n")
    shell.expect("ready")
    leader = os.tcgetpgrp(shell.terminal)
    send(leader, number)
    shown = shell.expect(f"got {number:d}")
    for last in signal.SIGUSR2, signal.SIGRTMIN:  # the same way as a second one would take
        os.kill(leader, last)
        shown += shell.expect("got 12" if last == signal.SIGUSR2 else "prompt> ")
    assert re.findall(r"got (\d+)", shown) == [f"{number:d}", "12"] and shell.status() == 0


@pytest.mark.parametrize("how", ["TSTP", "STOP"])
def test_a_program_that_stops_itself_gives_the_terminal_back(shell, runner, how):
    shell.type(f"{runner} sh -c 'kill -{how} $$; read word; echo $word$word; exit 7'\n")
    shell.expect("(?s)Stopped.*prompt> ")
    shell.type("fg\n")
    wait_until(lambda: os.tcgetpgrp(shell.terminal) != shell.pid)
    shell.type("bon\n")
    shell.expect("(?s)bonbon.*prompt> ")
    assert shell.status() == 7


def test_ctrl_z_and_a_read_in_the_background(shell, runner):
    shell.type(f"set -b; {runner} sh -c 'echo re''ady; read word; echo $word$word'\n")
    shell.expect("ready")
    shell.type("\x1a")
    shell.expect("(?s)Stopped.*prompt> ")
    shell.type("bg\n")
    shell.expect("Stopped")
    shell.type("fg\n")
    wait_until(lambda: os.tcgetpgrp(shell.terminal) != shell.pid)
    shell.type("bon\n")
    shell.expect("(?s)bonbon.*prompt> ")
    assert shell.status() == 0


def test_ctrl_c_ends_a_loop(shell, runner):
    script = f"for i in 1 2; do {runner} sh -c 'echo round$0; exec sleep 30' $i; done"
    with open("loop", "w") as file:
        file.write(script)
    shell.type("bash loop\n")
    shell.expect("round1")
    shell.type("\x03")
    assert "round2" not in shell.expect("prompt> |round2")
    assert shell.status() == 128 + signal.SIGINT
    assert runner == "env" or Recording().report["command"].startswith("sh -c")


def test_a_queued_signal_keeps_its_value(scratch):
    script = "import signal as s; s.pthread_sigmask(0, [40]); print(flush=True);"
    script += "print(s.sigwaitinfo([40]).si_status)"
    command = [UNSPOOL, "record", "--", "/usr/bin/python3", "-c", script]
    with started(*command, stderr=subprocess.DEVNULL) as recorder:
        recorder.stdout.readline()
        subprocess.run(["/bin/kill", "-q", "77", "-s", "40", str(recorder.pid)], check=True)
        assert recorder.stdout.read() == "77\n"
