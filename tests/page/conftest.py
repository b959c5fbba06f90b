"""Fixtures for driving the web page in headless Chromium. `./run test --full` installs both."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from harness import Cluster

LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright  # Not installed unless these tests run.

    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Opens an address or a file. The test fails if a script does, or the page looks elsewhere."""
    errors, strays = [], []
    with contextlib.closing(browser.new_context(viewport=LAPTOP)) as context:

        def visit(where):
            url = where.as_uri() if isinstance(where, Path) else where
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda sent: sent.url.startswith(url) or strays.append(sent.url))
            page.goto(url)
            return page

        yield visit
    assert (errors, strays) == ([], [])


@pytest.fixture
def picture():
    """Saves a screenshot in light and in dark, if HIGHWATER_PICTURES names a folder."""

    def picture(page, name):
        if folder := os.environ.get("HIGHWATER_PICTURES"):
            for scheme, suffix in (("dark", "-dark"), ("light", "")):
                page.emulate_media(color_scheme=scheme)
                page.screenshot(path=Path(folder, f"{name}{suffix}.png"))

    return picture


@pytest.fixture
def cluster(tmp_path):
    with contextlib.closing(Cluster(tmp_path / "cluster")) as cluster:
        cluster.up(
            settings={"group.initial.rebalance.delay.ms": 0, "replica.lag.time.max.ms": 600_000}
        )
        yield cluster
        print(cluster.log_tails())
