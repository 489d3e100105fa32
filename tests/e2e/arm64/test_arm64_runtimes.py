"""Ruby, PHP, LLVM and Go's changes of stack, judged as they are on x86-64."""

from pathlib import Path

import pytest
import test_php
import test_ruby
from captures import GO
from recordings import Recording, has_run, is_whole
from test_native import assert_switches

job = pytest.mark.job
everyone = pytest.mark.parametrize("who", ["root", "perf", "no-perf"])
both_engines = pytest.mark.parametrize("who", ["root", "no-perf"])

# Debian 13's programs bring their own C library.
NEWER = "$UNSPOOL_TOOLS/arm64-trixie/usr"
LOADER = f"{NEWER}/lib/ld-linux-aarch64.so.1 --library-path {NEWER}/lib/aarch64-linux-gnu"
RUBIES = {"3.1": "ruby3.1", "3.3": f"{LOADER} {NEWER}/bin/ruby3.3"}
PHPS = {
    "8.2": "php8.2 -n -dzend_extension=/usr/lib/php/20220829/opcache.so",
    "8.4": f"{LOADER} {NEWER}/bin/php8.4 -n -dzend_extension={NEWER}/lib/php/20240924/opcache.so",
}
OPCACHE = ["enable_cli=1", "file_update_protection=0", "jit_buffer_size=16M", "jit={jit}"]
# With a time zone, Debian's PHP first lists them all, which takes long on a shared folder.
PHP = "{php} -ddate.timezone= " + " ".join(f"-dopcache.{setting}" for setting in OPCACHE)
each_ruby = pytest.mark.parametrize("ruby", RUBIES.values(), ids=list(RUBIES))
each_php = pytest.mark.parametrize("php", PHPS.values(), ids=PHPS)


@everyone
@each_ruby
@job("as {who} unspool record -F 199 -- {ruby} --disable-gems /tmp/files/chain.rb 1")
def test_a_ruby_chain(ruby, who):
    def is_chain(stack):  # with eight arguments in registers, the one jumps to the other
        return test_ruby.is_chain(tuple(f.replace("block_call_kw", "block_call") for f in stack))

    Recording().assert_callers("Chain#level4", is_chain)
    assert "not been tested" not in Path("err").read_text()


@job("unspool record -- /tmp/files/ruby")
def test_a_version_that_was_never_run_there_says_so():
    assert "Ruby 3.4 is read, but unspool has not been tested" in Path("err").read_text()


@both_engines
@each_ruby
@job("as {who} unspool record -F 999 -- {ruby} --disable-gems /tmp/files/restless.rb churn 2")
def test_no_ruby_frame_is_from_another_moment(ruby, who):
    recording = Recording()
    assert test_ruby.wrong_stacks(recording) == {}
    assert recording.count(lambda stack: is_whole(stack) and "Restless#round" in stack) > 10
    recording.assert_whole(0.9)


@pytest.mark.parametrize(
    "who, jit", [("root", "tracing"), ("perf", "disable"), ("no-perf", "tracing")]
)
@each_php
@job(f"as {{who}} unspool record -F 199 -- {PHP} /tmp/files/chain.php 1")
def test_a_php_chain(php, jit, who):
    test_php.assert_chain(Recording())


@pytest.mark.parametrize(
    "who, jit", [("root", "disable"), ("no-perf", "function"), ("root", "tracing")]
)
@each_php
@job(f"as {{who}} unspool record -F 999 -- {PHP} /tmp/files/restless.php 2")
def test_no_php_frame_is_from_another_moment(php, jit, who):
    recording = Recording()
    test_php.assert_restless(recording)
    assert {s[0] for s in recording.whole_stacks() if "red_fiber" in s} == {"make_fcontext"}


@pytest.mark.parametrize(
    "command",
    ["ruby3.1 --disable-gems chain.rb", PHP.format(php=PHPS["8.2"], jit="tracing") + " chain.php"],
    ids=["ruby", "php"],
)
@job(
    "cp /tmp/files/chain.* . ; {command} 60 &"
    ' timeout 60 sh -c "until unspool stacks -p $! | grep level4; do sleep 1; done"'
    " && unspool record -F 199 -d 3 -p $! && kill $!"
)
def test_attaching_to_an_interpreter(command):
    (leaf,) = {frame for stack in Recording().stacks for frame in stack if "level4" in frame}
    chain = [leaf.replace("4", level) for level in "1234"]
    Recording().assert_callers(leaf, lambda stack: has_run(stack, *chain))


@both_engines
@pytest.mark.parametrize("version", GO)
@job("as {who} unspool record -F 299 -- switches-{version} 4")
def test_go_is_followed_from_stack_to_stack(version, who):
    assert_switches(Recording())


# A copied stack is cut in code that the recorder has yet to see, and here LLVM keeps that busy.
@pytest.mark.parametrize(
    "who, kind, seconds",
    [("root", "mcjit", 4), ("no-perf", "orc-lazy", 1)],
)
@job(
    "export JITDUMPDIR=/nonexistent;"
    " as {who} unspool record -F 199 -- lli-14 --jit-kind={kind} /tmp/files/chain.ll {seconds}"
)
def test_llvm_through_the_gdb_interface(kind, seconds, who):
    chain = ("level1", "level2", "level3", "level4")
    Recording().assert_callers(
        "level4", lambda s: s[0] == "_start" and "qsort_r" in s and has_run(s, *chain)
    )
