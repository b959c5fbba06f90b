"""Ways to read the page."""

import json
from typing import NamedTuple

import pytest

from harness import wait_for

MARKUP = "</script><img src=x onerror=hacked=1><i>'\"&amp;"


class Screen(NamedTuple):
    browser: str
    width: int

    def __str__(self):
        return f"{self.browser}-{self.width}"


WIDE, NARROW, FIREFOX = Screen("chromium", 1280), Screen("chromium", 400), Screen("firefox", 1280)
at_both_widths = pytest.mark.parametrize("screen", [WIDE, NARROW], ids=str)
on_every_screen = pytest.mark.parametrize("screen", [WIDE, NARROW, FIREFOX], ids=str)


def control_of(cluster):
    return json.loads((cluster.dir / "cluster.json").read_text())["control"]


def text_of(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def await_text(page, selector, words):
    wait_for(lambda: words in text_of(page, selector), f"{selector} to say {words}")


def cells(page, kind):
    """How many are drawn in the logs: committed, pending, doomed, cut or lost."""
    return page.locator(f"#partitions .cells.{kind} rect").count()


def assert_fits(page):
    """No control lies beyond the sides of the screen, and no text is tiny or squeezed."""
    misfits = page.evaluate("""() => {
      const shown = (selector) =>
        [...document.querySelectorAll(selector)].filter((one) => one.getClientRects().length > 0);
      const outside = shown("html, button, input, select, .panel").filter((one) => {
        const { left, right } = one.getBoundingClientRect();
        return left < 0 || right > innerWidth + 0.5 || (one.matches("html, button") &&
          one.scrollWidth > one.clientWidth + 1);
      });
      const tiny = shown("svg text").filter(
        (one) => parseFloat(getComputedStyle(one).fontSize) * one.getScreenCTM().d < 9,
      );
      const squeezed = shown(".row > :last-child").filter((one) => one.offsetWidth < 60);
      return [...outside, ...tiny, ...squeezed].map((one) => one.outerHTML.slice(0, 100));
    }""")
    assert misfits == [], misfits


def assert_no_markup_took_effect(page):
    assert page.locator("img, i").count() == 0
    assert page.evaluate("window.hacked") is None
