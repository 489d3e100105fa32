"""Presses Tab in each shell, which finds the installed completions by itself."""

import os
import pty
import re
import select
from pathlib import Path

import pytest
from harness import UNSPOOL, run, started, tool
from help_text import options, verbs

# What is typed, and what Tab adds.
CASES = {
    "unspool rep": "ort",
    "unspool help sta": "cks",
    "unspool --vers": "ion",
    "unspool record --freq": "uency",
    "unspool record --engine pa": "use",
    "unspool export --format=spee": "dscope",
    "unspool export --output=mor": "ning.fxt",
    "unspool top -p 1 --sort to": "tal",
    "unspool dtrace -h -xlaz": "yload",
    "unspool diff --json morning.fxt eve": "ning.fxt",
    "unspool report --source e": "xtras/",
    "unspool report --span mor": "",
    "unspool record -o mor": "ning.fxt",
    "unspool record --probe shop:sold -F 99 -- my-unus": "ual-program",
    "unspool record --wall unspool report --js": "on",
}

SHELLS = {
    "bash": (".bashrc", "PS1='ready> '; . /usr/share/bash-completion/bash_completion"),
    "zsh": (
        ".zshrc",
        "PS1='ready> '; bindkey -e; fpath+=($XDG_DATA_DIRS/zsh/site-functions)\n"
        "autoload compinit; compinit -u -D; zstyle ':completion:*' remove-slash no",
    ),
    "fish": (
        ".config/fish/config.fish",
        "function fish_prompt; echo 'ready> '; end; set fish_autosuggestion_enabled 0",
    ),
}


def read_until(terminal, pattern):
    text = ""
    while not (found := re.search(pattern, text, re.S)):
        assert select.select([terminal], [], [], 60)[0], text
        text += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(shell, prefix, scratch):
    # Without the last, fish would set about reading every man page.
    for folder in ("bin", "extras", ".config/fish", ".local/share/fish/generated_completions"):
        Path(folder).mkdir(parents=True)
    Path("morning.fxt").touch(), Path("evening.fxt").touch()
    Path("bin/my-unusual-program").touch(0o755)
    Path(SHELLS[shell][0]).write_text(SHELLS[shell][1])
    environment = {
        "HOME": str(scratch),
        "PATH": f"{scratch}/bin:{prefix}/bin:/usr/bin:/bin",
        "XDG_DATA_DIRS": f"{prefix}/share",
        "TERM": "vt100",
    }

    terminal, its_end = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], its_end)
    with started("setsid", "--ctty", tool(shell), "-i", env=environment, **streams):
        read_until(terminal, "ready> ")
        completed = {}
        for line in CASES:
            # Ctrl-A goes back to the start, to have the line printed instead of run.
            os.write(terminal, f"{line}\t\x01printf '<%s>' \r".encode())
            printed = read_until(terminal, r"(<unspool>[^\r\n\x1b]*>).*ready> ")[1]
            completed[line] = " ".join(re.findall("<(.*?)>", printed)).rstrip("/")
    os.close(terminal), os.close(its_end)
    assert completed == {line: (line + added).rstrip("/") for line, added in CASES.items()}


def answer(*words):
    return [line.split("\t")[0] for line in run(UNSPOOL, "--complete", *words).stdout.splitlines()]


def test_all_that_help_lists_is_offered():
    assert answer("") == ["words", *verbs()]
    for verb in verbs():
        assert answer(verb, "-") == ["words", "--help", *options(verb)]
    assert answer("stacks", "-p", "") == answer("record", "--pid=") == ["pids"]
