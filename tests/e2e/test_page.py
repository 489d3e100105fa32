"""The HTML page, and what other viewers make of our files, in headless Chromium."""

import contextlib
import functools
import http.server
import json
import threading
from pathlib import Path

import pytest
from browser import chromium, node_package
from harness import UNSPOOL, run
from made_up import (
    HOSTILE,
    INTERPRETED,
    JIT,
    KERNEL,
    MS,
    START,
    Frame,
    MadeUp,
    hostile,
    shop,
    sleepy,
)
from made_up_store import Detailed, store
from reading_page import (
    box_at,
    color_at,
    drag,
    on_graph,
    on_timeline,
    pixel,
    place,
    press,
    rows,
    swatch,
    table,
    travel,
)
from viewing import viewing


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def show(browser, scratch):
    def export_and_open(made, *options):
        run(UNSPOOL, "export", made.write(), "-o", "page.html", *options)
        browser.open("page.html")
        return browser

    return export_and_open


@pytest.mark.full
def test_hover_and_zoom(show):
    page = show(shop())
    assert "1000 samples" in page.text("#summary") and "95.0% whole" in page.text("#summary")
    assert box_at(page, 0.1, 2) == ("parse", "50.0%")
    tooltip = page.text("#tooltip")
    for fact in ["500 samples", "100 samples", "parse.jl:3 (80.0%)", "JIT optimized (80.0%)"]:
        assert fact in tooltip
    assert box_at(page, 0.9, 2) == ("walk", "30.0%")

    page.mouse.click(*on_graph(page, 0.1, 2))
    assert page.text("#selected") == "500 of 1,000 samples"
    assert box_at(page, 0.75, 3) == ("peek", "40.0%")
    assert box_at(page, 0.85, 3) == ("",)
    page.mouse.click(*on_graph(page, 0.5, 0))
    assert page.text("#selected") == "1,000 samples"


@pytest.mark.full
def test_merged_samples_look_like_those_that_they_stand_for(show):
    def look_at(made):
        page = show(made)
        texts = page.text("#summary"), page.text("#selected"), table(page), box_at(page, 0.3, 2)
        drag(page, 0.3, 0.33)
        x, y = on_timeline(page, 0.5, "#lanes", 10)
        return texts, [pixel(page, "#lanes", x + i, y) for i in range(0, 36, 3)]

    merged = look_at(sleepy())
    assert merged == look_at(sleepy(is_merged=False)) and "10000 samples" in merged[0][0]


def test_search_counts_a_sample_once(show):
    page = show(shop())
    for text, matched in [
        ("walk", "50.0% matched"),
        ("^(peek|read)$", "No match"),
        ("[incomplete: no", "5.0% matched"),
        ("Walk", "No match"),
    ]:
        page.fill("#search", text)
        assert page.text("#matched") == matched
    page.fill("#search", "pe")
    assert [row[0] for row in table(page)] == ["peek"]
    assert color_at(page, 0.3, 3)[0] == pytest.approx(322, abs=5)


def test_a_dragged_range_filters_the_graph_and_the_table(show):
    page = show(shop())
    page.mouse.move(*on_timeline(page, 0.7))
    page.mouse.down()
    page.mouse.move(*on_timeline(page, 0.55))
    page.mouse.up()
    assert int(page.text("#selected").split()[0]) == pytest.approx(150, abs=2)
    assert box_at(page, 0.1, 1) == ("start", "100.0%")
    assert table(page)[0] == ["read", "100.0%", "100.0%"]
    page.click("#clear-range")
    assert page.text("#selected") == "1,000 samples"

    page.mouse.move(*on_timeline(page, 0.1, "#lanes", 22))
    assert page.text("#tooltip").split()[:4] == ["request", "Duration", "199", "ms"]
    page.mouse.click(*on_timeline(page, 0.1, "#lanes", 22))
    assert page.text("#selected") == "200 samples"


def test_threads_spans_and_kinds_filter(show):
    page = show(shop())
    page.selectOption("#thread", {"label": "Process helper (9)"})
    assert page.text("#selected") == "200 samples"
    page.selectOption("#span", {"label": "In gc"})
    assert page.text("#empty") == "No samples match."
    page.selectOption("#thread", {"label": "worker-1 (2), 30.0%"})
    assert page.text("#selected") == "100 samples"
    page.click("#legend >> text=native")
    assert box_at(page, 0.5, 1) == ("walk", "100.0%")


def test_bottom_up_and_the_table(show):
    page = show(shop())
    assert table(page)[:3] == [
        ["peek", "40.0%", "40.0%"],
        ["read", "30.0%", "30.0%"],
        ["walk", "20.0%", "50.0%"],
    ]
    page.click("#by-total")
    assert table(page)[0] == ["main", "", "65.0%"]
    page.click("#by-name")
    page.click("#by-name")
    assert table(page)[0][0] == "walk"

    page.click("#bottom-up")
    assert [box_at(page, 0.1, row)[0] for row in (1, 2, 3)] == ["peek", "parse", "main"]
    page.click("#rows tr")
    assert "Callers of walk" in page.text("#clear-focus")
    assert [box_at(page, share, 1) for share in (0.1, 0.7)] == [
        ("walk", "30.0%"),
        ("main", "15.0%"),
    ]


def test_the_keyboard_is_enough(show):
    page = show(shop())
    page.focus("#flame")
    assert press(page, "ArrowDown", "ArrowRight", "Enter") == "300 of 1,000 samples"
    assert page.text("#status").startswith("start")
    assert press(page, "Escape") == "1,000 samples"
    press(page, "/", "p", "e", "Enter")
    assert page.text("#matched") == "40.0% matched" and page.text("#status").startswith("peek")
    page.focus("#overview")
    assert press(page, "ArrowRight", "ArrowRight", "Shift+ArrowRight") == "150 samples"
    assert press(page, "Escape", "Escape") == "1,000 samples"
    page.focus("#rows tr")
    assert press(page, "ArrowDown", "Enter") == "300 of 1,000 samples"


def test_colours_tell_kinds_apart_in_light_and_dark(show):
    page = show(shop())
    assert page.text("#legend").split() == ["native", "kernel", "interpreted", "JIT", "incomplete"]
    for scheme, is_light in [("dark", False), ("light", True)]:
        page.emulateMedia({"colorScheme": scheme})
        page.waitForSelector("html:not(.dark)" if is_light else "html.dark")
        colors = [color_at(page, *at) for at in [(0.3, 1), (0.3, 2), (0.9, 4), (0.997, 1)]]
        assert [hue for hue, _ in colors] == pytest.approx([213, 148, 274, 5], abs=5)
        assert all((lightness > 0.5) == is_light for _, lightness in colors)


def test_a_long_trunk_is_folded(show):
    trunk = [f"boot{i}" for i in range(3000)]
    page = show(MadeUp().sample([*trunk, "left"], 5).sample([*trunk, "right"], 5))
    assert "right" in [box_at(page, 0.7, row)[0] for row in range(14, 22)]
    page.click("#fold")
    assert box_at(page, 0.7, 20)[0] == "boot19"


def test_the_table_shows_the_end_of_a_long_name(show):
    page = show(MadeUp().sample(["v8::internal::compiler::GraphReducer::ReduceTop"]))
    assert table(page)[0][0] == "GraphReducer::ReduceTop"


def test_names_stay_text(show):
    page = show(hostile())
    names = [row[0] for row in table(page)]
    assert HOSTILE[0].decode() in names and HOSTILE[1].decode() in names
    assert box_at(page, 0.6, 2)[0] == HOSTILE[1].decode()
    assert page.title().startswith("</script>")
    assert page.evaluate("[document.scripts.length, document.images.length]") == [2, 0]


def test_nothing_to_show_says_so(show):
    assert show(MadeUp()).text("#empty") == "There are no samples in this recording."
    page = show(shop(), "--focus", "absent")
    assert (page.text("#empty"), page.text("#notes")) == (
        "No samples match.",
        "Filtered by --focus absent",
    )


def test_speedscope_agrees_on_the_totals(browser, scratch):
    run(UNSPOOL, "export", shop().write(), "-o", "shop.speedscope.json")
    browser.open(node_package("speedscope") / "dist/release/index.html")
    browser.setInputFiles("#file", str(scratch / "shop.speedscope.json"))
    browser.waitForSelector("text=main (1)")
    browser.click("text=Sandwich")
    browser.waitForSelector("text=peek")
    words = " ".join(browser.text("body").split())
    assert "500 (100%) 100 (20%) parse" in words and "400 (80%) 400 (80%) peek" in words


def test_the_address_holds_every_choice(show):
    page = show(shop())

    def seen():
        return page.evaluate(
            """['#thread', '#span', '#search', '#selected', '#graph-bar', '#rows', '#own-lines']
                 .map(selector => document.querySelector(selector))
                 .map(part => part.value ?? part.innerText)"""
        )

    steps = [
        lambda: page.selectOption("#thread", {"label": "main (1), 50.0%"}),
        lambda: page.mouse.click(*on_graph(page, 0.1, 3)),
        lambda: drag(page, 0.1, 0.45),
        lambda: page.selectOption("#span", {"label": "In request"}),
        lambda: page.click("#legend >> text=native"),
        lambda: page.type("#search", "par"),
        lambda: page.click("#rows tr"),
    ]
    views = [seen()]
    for step in steps:
        step()
        views.append(seen())
        assert views[-1] != views[-2]
    for view in reversed(views[:-1]):
        travel(page, -1)
        assert seen() == view
    travel(page, len(steps) - 1)
    assert seen() == views[-2]
    page.reload()
    assert seen() == views[-2]
    link = page.url()
    page.goto("about:blank")
    page.goto(link)
    assert seen() == views[-2]


def test_an_address_that_makes_no_sense_is_ignored(show):
    page = show(shop())
    nonsense = (
        "from=9&to=3&left=NaN&right=-1&thread=77&span=%ff%&activity=__proto__&hide=incomplete,x"
        "&focus=<img src=x>&method=1&zoom=a..b&bottomUp=2&constructor=1"
    )
    page.goto(f"{Path('page.html').resolve().as_uri()}#{nonsense}")
    page.reload()
    assert page.text("#selected") == "1,000 samples" and page.inputValue("#thread") == ""
    assert box_at(page, 0.99, 1)[0] == "[incomplete: no rule]"
    assert not page.isVisible("#clear-focus") and not page.isVisible("#clear-range")


def test_search_is_literal_unless_asked(show):
    page = show(MadeUp().sample("main work", 86).sample("main [kernel]", 14))
    page.fill("#search", "[kernel]")
    assert page.text("#matched") == "14.0% matched"
    page.click("#regex")
    assert page.text("#matched") == "100.0% matched"
    for text, matched in [(r"^\Work|^wor", "86.0% matched"), ("(", "Bad expression")]:
        page.fill("#search", text)
        assert page.text("#matched") == matched


def test_search_steps_to_matches_that_are_narrow_or_outside_the_zoom(show):
    made = MadeUp().sample("main left", 3000).sample("main right needle", 500)
    page = show(made.sample("main tiny needle"))
    page.mouse.click(*on_graph(page, 0.1, 2))
    page.fill("#search", "needle")
    for key, place_in_list, samples, zoom in [
        ("Enter", "1 of 2", "500 samples", "3,501 samples"),
        ("Enter", "2 of 2", "1 sample", "1 of 3,501 samples"),
        ("Shift+Enter", "1 of 2", "500 samples", "3,501 samples"),
    ]:
        assert press(page, key) == zoom and page.text("#match-place") == place_in_list
        assert page.text("#status").split(" · ")[::2] == ["needle", samples]


def test_a_recursive_function_is_all_of_its_calls(show):
    outer, inner = Frame("fib", JIT, "fib.jl", 2), Frame("fib", JIT, "fib.jl", 5)
    made = MadeUp().sample(["main", outer], 10).sample(["main", outer, "step", inner], 60)
    page = show(made.sample(["main", outer, "step", inner, "add"], 30))
    page.click("#rows tr")
    assert box_at(page, 0.5, 0) == ("fib", "100.0%")
    tooltip = " ".join(page.text("#tooltip").split())
    assert "Self 70.0%" in tooltip and "fib.jl:5 (90.0%) fib.jl:2 (10.0%)" in tooltip
    assert box_at(page, 0.1, 1) == ("add", "30.0%")
    page.click("#bottom-up")
    assert [box_at(page, x, 1) for x in (0.5, 0.95)] == [("step", "90.0%"), ("main", "10.0%")]


@pytest.mark.parametrize("direction, row", [("#top-down", 3), ("#bottom-up", 2)])
def test_hiding_a_kind_keeps_the_zoom(show, direction, row):
    hot, cold = Frame("hot", JIT), Frame("cold", JIT)
    made = MadeUp().sample(["main", "call", hot, "leaf"], 60).sample(["main", cold], 30)
    page = show(made.sample("main idle", 10))
    page.click(direction)
    page.mouse.click(*on_graph(page, 0.1, row))
    for depth in (1, row):
        page.click("#legend >> text=native")
        assert page.text("#selected") == "60 of 100 samples"
        assert box_at(page, 0.9, depth)[0] == "hot"
    page.click("#legend >> text=native")
    press(page, "Escape")
    assert box_at(page, 0.95, 1) == ("[hidden]", "10.0%")


def test_spans_are_listed_sorted_and_chosen_from_the_keyboard(show):
    made = shop()
    made.span("flush", START + 900 * MS, START + 909 * MS, pid=9, tid=9)
    made.span("batch", START + 500 * MS, START + 799 * MS, tid=2)
    page = show(made)

    def names_after(button):
        page.press(button, "Enter")
        return [row.split()[-3] for row in rows(page, "#span-rows")]

    assert names_after("#show-spans") == ["batch", "request", "gc", "flush"]
    assert names_after("#by-start button") == ["request", "gc", "batch", "flush"]
    assert names_after("#by-span button") == ["batch", "flush", "gc", "request"]
    assert press(page, "Tab", "Enter") == "300 samples"
    assert press(page, "ArrowDown", "Enter") == "10 samples"

    page.press("#overview", "Enter")
    assert place(page, "#range")[2] > 800
    page.click("#reset-timeline")
    assert place(page, "#range")[2] < 20 and not page.isVisible("#reset-timeline")
    assert page.text("#selected") == "10 samples"


def test_nothing_moves_under_the_pointer(show):
    made = MadeUp()
    for i in range(200):
        made.sample([f"a_function_with_a_name_that_is_rather_long_{i:03}"], 2)
    page = show(made)
    page.evaluate("document.querySelector('#functions').scrollTop = 900")
    page.settle()
    x, y, _ = place(page, "#functions")
    under = f"document.elementFromPoint({x + 150}, {y + 100}).closest('tr').textContent"
    before = page.evaluate(under), place(page, "#flame")
    page.mouse.click(x + 150, y + 100)
    page.fill("#search", "long")
    assert (page.evaluate(under), place(page, "#flame")) == before
    drag(page, 0.1, 0.9)
    assert page.isVisible("#clear-focus") and page.isVisible("#clear-range")
    assert place(page, "#flame") == before[1] and place(page, "#functions")[:2] == [x, y]


def test_scrolling_takes_the_tooltip_away(show):
    page = show(MadeUp().sample([Frame(f"f{i}", JIT, "/src/f.jl", 1) for i in range(200)]))
    for selector in ("#flame", "#functions"):
        x, y, _ = place(page, selector)
        page.mouse.move(x + 100, y + 60)
        assert page.isVisible("#tooltip")
        page.evaluate(f"document.querySelector('{selector}').scrollTop = 300")
        page.settle()
        assert not page.isVisible("#tooltip")


def test_a_function_has_the_legends_colour_for_most_of_its_samples(show):
    made = MadeUp().sample([Frame("mixed", JIT, "mixed.js", 1, tier=4)], 40)
    for line in range(2, 5):
        made.sample([Frame("mixed", INTERPRETED, "mixed.js", line, tier=1)], 20)
    page = show(made)
    interpreted, jit = (swatch(page, f"#legend button:nth-child({i})") for i in (1, 2))
    x, y = on_graph(page, 0.8, 1)
    assert pixel(page, "#flame", x, y) == swatch(page, "#rows") == interpreted != jit
    assert pixel(page, "#flame", x, y + 7) == jit


def test_a_runtimes_stubs_are_not_jit_code(show):
    made = Detailed()
    stub, method = made.in_module("[java]", "call_stub"), made.in_module("[java]", "A.run", tier=4)
    page = show(made.sample([stub, method, made.in_module("[jit]", "[jit+0x10]")]))
    hues = [color_at(page, 0.5, row)[0] for row in (1, 2, 3)]
    assert hues == pytest.approx([213, 148, 148], abs=5)


def test_one_thread_is_never_more_than_one(show):
    made = MadeUp()
    for _ in range(50):
        made.sample("main")
        made.now -= MS - 1000
        made.sample("main")
        made.now += MS - 1000
    assert show(made).text("#peak") == "peak of 1 thread"
    made.now = START
    assert show(made.sample("other", 100, tid=2)).text("#peak") == "peak of 2.0 threads"


def test_shortcuts_leave_menus_alone(show):
    page = show(shop())
    page.mouse.click(*on_graph(page, 0.1, 2))
    page.focus("#span")
    assert press(page, "b", "/", "?", "Escape") == "500 of 1,000 samples"
    assert page.evaluate("document.activeElement.id") == "span"


def test_the_page_fits_700_pixels(browser, scratch):
    made = store(scratch)
    made.facts["command"] = "server " + "--with-an-option " * 20
    browser.setViewportSize({"width": 700, "height": 800})
    try:
        with viewing(made.write()) as server:
            browser.goto(server.url)
            assert browser.isVisible("#perfetto")
            assert browser.evaluate("document.documentElement.scrollWidth") == 700
            assert place(browser, "#summary")[2] > 150
    finally:
        browser.setViewportSize({"width": 1200, "height": 800})


def test_own_code_comes_first_and_follows_the_filters(show, scratch):
    page = show(store(scratch))
    assert page.text("#activities").split() == "code 50.0% gc 30.0% kernel 20.0%".split()
    assert rows(page, "#own-functions") == [
        "70.0% 70.0% load app.py gc 30.0%",
        "20.0% 90.0% main app.py kernel 20.0%",
    ]
    assert rows(page, "#own-lines") == [
        "70.0% app.py:4 rows = parse('<b>') gc 30.0%",
        "20.0% app.py:2 load() kernel 20.0%",
    ]
    assert page.text("#own-rest") == "10.0% outside"
    assert "a line that no sample has" not in Path("page.html").read_text()

    page.click("#activities >> text=gc")
    assert page.text("#selected") == "300 samples"
    assert rows(page, "#own-lines") == ["100.0% app.py:4 rows = parse('<b>') gc 100.0%"]
    page.click("#activities >> text=gc")
    drag(page, 0.72, 0.88)
    assert rows(page, "#own-functions") == ["100.0% 100.0% main app.py kernel 100.0%"]
    page.click("#clear-range")
    page.selectOption("#thread", "1.2")
    assert rows(page, "#own-functions") == [] and page.text("#own-rest") == "100.0% outside"


def test_own_code_only_keeps_every_sample(show, scratch):
    page = show(store(scratch))
    page.click("#own-only")
    assert table(page) == [
        ["load", "70.0%", "70.0%"],
        ["main", "20.0%", "90.0%"],
        ["[no own code]", "10.0%", "10.0%"],
    ]
    assert box_at(page, 0.95, 1) == ("[no own code]", "10.0%") and box_at(page, 0.1, 3) == ("",)


def test_a_macro_is_charged_to_its_function(show):
    macro = ("macro expansion", "/src/sum.jl", 9)
    page = show(MadeUp().sample([Frame("total", JIT, "/src/sum.jl", 7, (macro,))], 10))
    assert rows(page, "#own-functions") == ["100.0% 100.0% total sum.jl"]
    assert rows(page, "#own-lines") == ["100.0% sum.jl:9 in total"]


def test_folding_spares_the_users_frames(show):
    boot = [Frame(f"boot{i}", INTERPRETED, "/usr/lib/python3.11/runpy.py", i) for i in range(90)]
    page = show(MadeUp().sample([*boot[:5], Frame("mine", INTERPRETED, "/app.py", 1), *boot[5:]]))
    assert page.isEnabled("#fold") and box_at(page, 0.5, 6)[0] == "mine"
    assert box_at(page, 0.5, 10)[0] != "boot8"


def test_activities_colour_the_bands_and_the_graph(show, scratch):
    page = show(store(scratch))
    colors = [swatch(page, f"#activities button:nth-child({i})") for i in (1, 2, 3)]
    band = [pixel(page, "#lanes", *on_timeline(page, x, "#lanes", 10)) for x in (0.2, 0.55, 0.8)]
    assert band == colors and len(set(colors)) == 3
    assert pixel(page, "#lanes", *on_timeline(page, 0.95, "#lanes", 25)) == colors[0]
    page.click("#by-activity")
    assert [color_at(page, 0.25, row)[0] for row in (3, 4)] == pytest.approx([186, 24], abs=3)


def test_waiting_is_told_from_running(show):
    made = Detailed(wall=True).sample("main work", 25).wait("main work", 25)
    page = show(made.wait(["main", Frame("sleep", KERNEL)], 50))
    assert page.text("#activities").split() == "code 25.0% wait 75.0%".split()
    assert box_at(page, 0.1, 2) == ("work", "50.0%")
    assert "Running 25.0 ms (50.0%) Waiting 25.0 ms" in " ".join(page.text("#tooltip").split())
    for share, is_striped in [(0.15, False), (0.4, True)]:
        x, y = on_graph(page, share, 2)
        assert (len({pixel(page, "#flame", x + i, y) for i in range(6)}) > 1) == is_striped
    page.click("#activities >> text=code")
    assert table(page)[0] == ["work", "100.0%", "100.0%"]


def test_a_function_opens_into_its_methods(show):
    made = Detailed()
    circle, square = (made.method("area", f"({kind})") for kind in ("Circle", "<Square>"))
    page = show(made.sample(["main", circle, circle], 70).sample(["other", square], 30))
    page.click("#own-functions .opener")
    page.press("#rows tr", "ArrowRight")
    for selector in ("#own-functions", "#rows"):
        assert rows(page, selector)[1:3] == [
            "70.0% 70.0% (Circle)",
            "30.0% 30.0% (<Square>)",
        ]
    assert press(page, "ArrowDown", "ArrowDown", "Enter", "b") == "30 of 100 samples"
    page.reload()
    assert page.text("#clear-focus") == "Callers of area(<Square>)"
    assert box_at(page, 0.5, 1) == ("other", "30.0%")


@pytest.mark.parametrize("options", [[], ["--absolute"]])
def test_a_diff_is_the_same_page(browser, scratch, options):
    old = {"load parse": 200, "sort": 400, "gone": 200, "steady": 100, "crept": 100}
    new = {"load parse": 1000, "sort": 440, "steady": 210, "crept": 350}
    for path, counts in [("old", old), ("new", new)]:
        made = MadeUp(frequency=1000 if path == "old" else 2000)
        for stack, count in counts.items():
            made.sample(f"main {stack}", count)
        made.write(path)
    result = run(UNSPOOL, "diff", "old", "new", "-o", "diff.html", "--json", *options)
    page = browser
    page.open("diff.html")
    shown = table(page)
    assert [row[:2] for row in shown[:4]] == [
        ["parse", "+30.0"],
        ["gone", "\u221220.0"],
        ["sort", "\u221218.0"],
        ["crept", "+7.5"],
    ]
    assert {name for name, _, total in shown if total.endswith("~")} == {
        row["name"]
        for row in json.loads(result.stdout)["functions"]
        if row["total"]["verdict"] == "noise"
    }
    assert box_at(page, 0.1, 2) == ("load", "20.0% → 50.0%")
    assert [box_at(page, x, 2)[0] for x in (0.77, 0.87, 0.98)] == ["crept", "steady", "gone"]
    much, little, gone = (color_at(page, x, 2) for x in (0.3, 0.77, 0.98))
    assert [much[0], little[0], gone[0]] == pytest.approx([8, 8, 212], abs=3)
    assert much[1] < little[1] - 0.1

    page.mouse.click(*on_graph(page, 0.1, 2))
    page.reload()
    assert page.text("#selected") == "200 → 1,000 samples"
    page.fill("#search", "gone")
    assert page.text("#matched") == "20.0% → 0.0% matched"


# As Perfetto's documentation describes its UI: it is deaf while it loads, answers its opener's PING
# with PONG, and then takes an ArrayBuffer with a title. What comes too early is lost.
PERFETTO = """<script>
let pings = 0;
onmessage = ({source, data}) => {
  if (source !== opener || (data === 'PING' && ++pings < 3)) return;
  if (data === 'PING') return source.postMessage('PONG', '*');
  const {buffer, title} = data.perfetto;
  if (pings >= 3 && buffer instanceof ArrayBuffer && typeof title === 'string')
    window.opened = {title, bytes: [...new Uint8Array(buffer)]};
};
</script>"""


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_the_button_hands_the_recording_to_perfetto(browser, scratch):
    (scratch / "index.html").write_text(PERFETTO)
    with serving(scratch) as stand_in, viewing(shop().write()) as server:
        browser.forward("https://ui.perfetto.dev", stand_in)
        browser.goto(server.url)
        browser.click("#bottom-up")
        browser.click("#perfetto")
        browser.popup.waitForFunction("window.opened")
        opened = browser.popup.evaluate("opened")
        browser.popup.close()
    assert bytes(opened["bytes"]) == (scratch / "unspool.fxt").read_bytes()
    assert opened["title"] == "shop --busy"
