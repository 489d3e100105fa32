"""The HTML page, and what other viewers make of our files, in headless Chromium."""

import colorsys

import pytest
from browser import chromium, node_package
from harness import UNSPOOL, run
from made_up import HOSTILE, MadeUp, hostile, shop
from viewing import viewing

ROW, PADDING, GUTTER = 19, 8, 150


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


def place(page, selector):
    return page.evaluate(
        f"""(host => [host.getBoundingClientRect().x, host.getBoundingClientRect().y,
                      host.clientWidth])(document.querySelector('{selector}'))"""
    )


def on_graph(page, share, row):
    page.settle()
    x, y, width = place(page, "#flame")
    return x + PADDING + share * (width - 2 * PADDING), y + PADDING + (row + 0.5) * ROW


def on_timeline(page, share, selector="#overview", down=30):
    x, y, width = place(page, selector)
    return x + GUTTER + share * (width - GUTTER - 4), y + down


def box_at(page, share, row):
    """Its name and its share."""
    page.mouse.move(*on_graph(page, share, row))
    return tuple(page.text("#status").split(" · ")[:2])


def color_at(page, share, row):
    """Its hue in degrees, and its lightness."""
    (x, y), (left, top, _) = on_graph(page, share, row), place(page, "#flame")
    pixel = page.evaluate(
        f"""[...document.querySelector('#flame canvas').getContext('2d')
                .getImageData({x - left}, {y - top}, 1, 1).data]"""
    )
    hue, lightness, _ = colorsys.rgb_to_hls(*(value / 255 for value in pixel[:3]))
    return hue * 360, lightness


def table(page):
    page.settle()
    return page.evaluate(
        """[...document.querySelectorAll('#rows tr')].map(({cells: [self, total, name]}) =>
               [name.childNodes[1].data, self.textContent, total.textContent])"""
    )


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


def test_search_counts_a_sample_once(show):
    page = show(shop())
    for text, matched in [
        ("walk", "50.0% matched"),
        ("^(peek|read)$", "70.0% matched"),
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
        ("start", "30.0%"),
        ("main", "15.0%"),
    ]


def test_the_keyboard_is_enough(show):
    page = show(shop())

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.text("#selected")

    page.focus("#flame")
    assert press("ArrowDown", "ArrowRight", "Enter") == "300 of 1,000 samples"
    assert page.text("#status").startswith("start")
    assert press("Escape") == "1,000 samples"
    press("/", "p", "e", "Enter")
    assert page.text("#matched") == "40.0% matched" and page.text("#status").startswith("peek")
    page.focus("#overview")
    assert press("ArrowRight", "ArrowRight", "Shift+ArrowRight") == "150 samples"
    assert press("Escape", "Escape") == "1,000 samples"
    page.focus("#rows tr")
    assert press("ArrowDown", "Enter") == "300 of 1,000 samples"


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


# Answers as Perfetto's documentation says that its UI does, but only after missing some messages.
PERFETTO = """<script>
let pings = 0;
onmessage = ({source, data}) => {
  if (data !== 'PING') window.trace = [...new Uint8Array(data.perfetto.buffer)];
  else if (++pings > 2) source.postMessage('PONG', '*');
};
</script>"""


def test_the_button_hands_the_recording_to_perfetto(browser, scratch):
    (scratch / "index.html").write_text(PERFETTO)
    browser.standIn("https://ui.perfetto.dev", str(scratch))
    with viewing(shop().write()) as server:
        browser.goto(server.url)
        browser.click("#perfetto")
        browser.popup.waitForFunction("window.trace")
        assert bytes(browser.popup.evaluate("trace")) == (scratch / "unspool.fxt").read_bytes()
        browser.popup.close()
