"""A page of headless Chromium, with Playwright's methods: page.mouse.click(10, 20)."""

import contextlib
import json
import os
from pathlib import Path

from harness import TOOLS, missing, started, tool

NODE_MODULES = TOOLS / "npm-test" / "node_modules"


def node_package(name):
    return NODE_MODULES / name if (NODE_MODULES / name).exists() else missing(name)


class Page:
    def __init__(self, driver, path=()):
        self.driver, self.path = driver, path

    def __getattr__(self, name):
        return Page(self.driver, (*self.path, name))

    def __call__(self, *arguments):
        print(json.dumps([".".join(self.path), *arguments]), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert "error" not in answer, answer["error"]
        assert answer["faults"] == []
        return answer.get("result")

    def settle(self):
        """Waits for what is counted in one frame to be drawn in the next."""
        self.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")

    def open(self, path):
        self.goto(Path(path).resolve().as_uri())
        self.settle()

    def text(self, selector):
        self.settle()
        return self.innerText(selector)


@contextlib.contextmanager
def chromium():
    environment = {**os.environ, "NODE_PATH": str(node_package("playwright-core").parent)}
    script = Path(__file__).with_suffix(".js")
    with started(tool("node"), script, tool("chromium"), env=environment) as driver:
        try:
            yield Page(driver)
        finally:
            driver.stdin.close()
            driver.wait(60)
