"""`unspool record --probe`, for the library's probes."""

import contextlib
from pathlib import Path

import pytest
from harness import AS_USER, BUILD, ROOT, UNSPOOL, run
from probe_tools import EVERY_TYPE, HOST, LAZY, WIDE, assert_shop_is_traceable, hosting, until
from timeline import ask_perfetto, attached, environment, events_in, report

pytestmark = pytest.mark.usefixtures("scratch")
either_kind = pytest.mark.parametrize("flags", [0, LAZY], ids=["published", "lazy"])


def launch(patterns, *lines, prefix=(), **variables):
    """Records a host that is given these lines. Returns what the recorder said."""
    options = [word for pattern in patterns for word in ("--probe", pattern)]
    command = [*prefix, UNSPOOL, "record", "-o", "r.fxt", *options, "--", HOST]
    return run(*command, input="\n".join(lines) + "\n", env=environment(**variables)).stderr


def provider(name, *probes, flags=0):
    return [f"provider {name} {flags}", *(f"probe {probe}" for probe in probes), "load"]


def hits():
    return [(event["name"], event.get("args", {})) for event in events_in("r.fxt")]


def sales():
    return [args["count"] for name, args in hits() if name == "shop:sold"]


@either_kind
def test_arguments_of_every_type_for_an_ordinary_user(flags):
    shop = provider("shop", f"all {EVERY_TYPE}", "plain short a, double b, void *", flags=flags)
    plain = ["fire plain -1 0.5 16"] * 2
    launch(["shop:*"], *shop, "fire-every-type all", *plain, prefix=AS_USER)
    numbers = [-128, 255, -32768, 65535, -(2**31), 2**32 - 1, -(2**63), str(2**64 - 1)]
    values = enumerate([*numbers, True, 1.5, -2.25], 1)
    assert hits() == [
        ("shop:all", {"s": "tea", **{f"arg{i}": value for i, value in values}}),
        *[("shop:plain", {"a": -1, "b": 0.5, "arg2": "0x10"})] * 2,
    ]


def test_words_and_ints_keep_their_values_from_chunk_to_chunk():
    """All but a chunk's first hit take the quickest way, up to five arguments."""
    types = ["int", "long", "unsigned", "void *", "int", "long"]
    values = ["-i", "-i * 5000000000", "~0u - i", "(void *)(i + 1L)", "i", "7L"]
    define = fire = ""
    for count in range(7):
        define += f'*p{count} = usp_probe_new(shop, "p{count}", "{", ".join(types[:count])}"),'
        fire += f'usp_probe_fire({", ".join([f"p{count}", *values[:count]])});'
    Path("main.c").write_text(
        "#include <unspool/probe.h>\n"
        'int main(void) { usp_provider *shop = usp_provider_new("shop", 0);'
        f"usp_probe {define[:-1]}; usp_provider_load(shop);"
        f"for (int i = 0; i < 400; i++) {{ {fire} }} }}"
    )
    run("cc", "-O2", f"-I{ROOT}/include", "main.c", BUILD / "lib/libunspool.a", "-o", "main")
    run(UNSPOOL, "record", "-o", "r.fxt", "--probe", "shop", "./main")
    assert [(name, list(args.values())) for name, args in hits()] == [
        (f"shop:p{count}", [-i, -i * 5000000000, 2**32 - 1 - i, hex(i + 1), i, 7][:count])
        for i in range(400)
        for count in range(7)
    ]


def test_strings_that_are_none_do_the_program_no_harm():
    with hosting() as host:
        host.do(*provider("shop", "said char *text"))
        edge = host.do("edge")
        with attached(host.pid, "--probe", "shop"):
            host.do(*(f"fire said {address}" for address in (0, 1, edge, edge + 3, 2**64 - 1)))
    bad = "[unreadable]"
    assert [args["text"] for _, args in hits()] == ["", bad, "xxx", bad, bad]


def test_more_arguments_than_the_format_takes():
    shop = provider("shop", "wide " + ", ".join(["int"] * 20), flags=WIDE)
    launch(["shop"], *shop, *["fire wide " + " ".join(map(str, range(20)))] * 2)
    assert hits() == [("shop:wide", {f"arg{i}": i for i in range(15)})] * 2


@either_kind
def test_patterns_choose_and_one_that_matches_nothing_says_so(flags):
    names = ["sold", "sale", "opened", "idle", "query", "commit"]
    lines = provider("shop", *names[:4], flags=flags) + provider("db", *names[4:], flags=flags)
    fires = [f"fire {name}" for name in names if name != "idle"]
    said = launch(["shop:s??d, shop:idle", ":*ue*", "shp:*"], *lines, *fires)
    assert [name for name, _ in hits()] == ["shop:sold", "db:query"]
    assert said.count("no probe matched") == 1 and "no probe matched --probe 'shp:*'" in said


def test_probes_are_recorded_only_on_request_and_only_by_the_recorder():
    shop = [*provider("shop", "sold"), "fire sold"]
    launch([], *shop)
    assert hits() == []
    launch(["shop:*"], *shop, UNSPOOL_TRACE="own.fxt")
    assert len(hits()) == 1 and events_in("own.fxt") == []


def test_mistakes():
    for pattern, words in (
        ("a:b:c", "PROVIDER:NAME"),
        ("", "PROVIDER:NAME"),
        ("a," * 65 + "a", "64"),
    ):
        assert words in run(UNSPOOL, "record", "--probe", pattern, "--", "true", status=125).stderr
    said = run(UNSPOOL, "record", "--probe", "shop:*", "--", "true").stderr
    assert "no probe matched --probe 'shop:*'" in said


@either_kind
def test_attaching_again_and_again(flags):
    with hosting(*AS_USER, HOST) as host:
        host.open_shop(flags)
        host.do("probe other")
        for pattern, count in ("shop:sold", 1), ("shop:other", 2), ("*:sold", 3):
            with attached(host.pid, "--probe", pattern, prefix=AS_USER) as recorder:
                host.do(f"fire sold tea {count}", "fire other", f"fire sold tea {-count}")
                assert host.do("check sold") == ("sold" in pattern) != host.do("check other")
            assert sales() == ([count, -count] if "sold" in pattern else [])
            assert "no probe matched" not in recorder.said
            assert not host.do("check sold") and not host.do("check other")
        assert bool(host.mappings()) == (flags != LAZY)


@either_kind
def test_providers_that_come_and_go_while_attached(flags):
    with hosting() as host:
        host.do("provider early 0")
        with attached(host.pid, "--probe", "shop:*", "--probe", "shop:late") as recorder:
            host.open_shop(flags)
            host.do("fire sold tea 1", "unload", "fire sold tea 2", "load", "fire sold tea 3")
            host.do("publish", "fire sold tea 4", "probe late", "fire late", "free")
            host.open_shop(flags)
            host.do("fire sold tea 5", "fork", "fire sold tea 6", "exit", "fire sold tea 7")
    assert sorted(sales()) == [1, 3, 4, 5, 6, 7] and ("shop:late", {}) in hits()
    assert "no probe matched" not in recorder.said


@either_kind
def test_bpftrace_at_the_same_time(flags):
    with hosting() as host:
        host.open_shop(flags)
        with attached(host.pid, "--probe", "shop:sold"):
            host.do("fire sold tea 1", "publish")
            assert_shop_is_traceable(host)
            host.do("fire sold tea 2")
    assert sales()[0] == 1 and set(sales()[1:-1]) == {-2} and sales()[-1] == 2


def test_hits_in_a_signal_handler():
    with hosting() as host:
        host.do(*provider("shop", "ticked int signal", flags=LAZY), "tick ticked")
        with attached(host.pid, "--probe", "shop:*"):
            until(lambda: "shop:ticked" in run(UNSPOOL, "cat", "r.fxt", status=None).stdout)


@contextlib.contextmanager
def killed_recorder(host):
    with attached(host.pid, "--probe", "shop:*") as recorder:
        yield
        recorder.kill(), recorder.wait()


@either_kind
def test_probes_are_off_as_soon_as_their_recorder_is_killed(flags):
    with hosting() as host:
        host.open_shop(flags)
        with killed_recorder(host):
            host.do("fire sold tea 1")
            until(lambda: "shop:sold" in run(UNSPOOL, "cat", "r.fxt", status=None).stdout)
        assert host.do("check sold") == 0 and host.do("gate sold") == 0


@pytest.mark.full
def test_a_recorder_that_is_killed_before_the_program_has_answered():
    with hosting() as host:
        host.open_shop()
        with killed_recorder(host):
            assert host.do("gate sold") != 0
        until(lambda: host.do("check sold") == 0)
        assert host.do("gate sold") == 0


def test_pairs_become_spans_and_the_rest_instants():
    probes = ["compile__start char *unit", "compile__done int size", "call-entry", "call-return"]
    probes += ["server__start", "gc__begin", "gc__end"]
    fires = ["gc__end", "server__start", "compile__start a.c", *["call-entry"] * 2]
    fires += [*["call-return"] * 2, "gc__begin", "compile__done 7", "gc__end", "call-entry"]
    launch(["vm:*"], *provider("vm", *probes), *(f"fire {fire}" for fire in fires))
    summary = report("r.fxt")
    assert {row["name"]: row["count"] for row in summary["spans"]} == {
        "vm:compile": 1,
        "vm:call": 3,
        "vm:gc": 1,
    }
    assert {row["name"] for row in summary["instants"]} == {"vm:gc__end", "vm:server__start"}
    assert ask_perfetto(
        "r.fxt",
        spans="select name || ' @' || depth || iif(dur < 0, ' open', '') from slice"
        " where dur != 0 order by ts",
        args="select key || '=' || display_value from args join slice using (arg_set_id)",
    ) == {
        "spans": ["vm:compile @0", "vm:call @1", "vm:call @2", "vm:gc @0", "vm:call @0 open"],
        "args": ["unit=a.c", "size=7"],
    }
