"""Ways to read the page."""

import json

from harness import wait_for

MARKUP = "</script><img src=x onerror=hacked=1><i>'\"&amp;"


def control_of(cluster):
    return json.loads((cluster.dir / "cluster.json").read_text())["control"]


def text_of(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def await_text(page, selector, words):
    wait_for(lambda: words in text_of(page, selector), f"{selector} to say {words}")


def cells(page, kind):
    """How many are drawn in the logs: committed, pending, doomed, cut or lost."""
    return page.locator(f"#partitions .cells.{kind} rect").count()


def assert_no_markup_took_effect(page):
    assert page.locator("img, i").count() == 0
    assert page.evaluate("window.hacked") is None
