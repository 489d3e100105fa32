"""Finds things on the HTML page, and reads what is drawn there."""

import colorsys

ROW, PADDING, GUTTER = 19, 8, 150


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


def pixel(page, selector, x, y):
    """As CSS writes a colour."""
    page.settle()
    left, top, _ = place(page, selector)
    return "rgb({}, {}, {})".format(
        *page.evaluate(
            f"""[...document.querySelector('{selector} canvas').getContext('2d')
                    .getImageData({x - left}, {y - top}, 1, 1).data]"""
        )
    )


def swatch(page, selector):
    return page.evaluate(
        f"getComputedStyle(document.querySelector('{selector} i')).backgroundColor"
    )


def rows(page, selector):
    """The words of each row of a table."""
    page.settle()
    return page.evaluate(
        f"""[...document.querySelectorAll('{selector} tr')].map(row => [...row.cells]
               .flatMap(cell => [...cell.childNodes].map(part => part.textContent.trim()))
               .filter(Boolean).join(' '))"""
    )


def drag(page, start, end):
    page.mouse.move(*on_timeline(page, start))
    page.mouse.down()
    page.mouse.move(*on_timeline(page, end), {"steps": 4})
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.text("#selected")


def travel(page, steps):
    """Back or Forward. The page listened for the arrival before we did, so it has seen it too."""
    page.evaluate(
        f"""new Promise(done => {{
              addEventListener('popstate', () => done(), {{once: true}});
              history.go({steps});
            }})"""
    )
