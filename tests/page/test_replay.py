"""Replays of simulated runs, opened as files."""

import json
import re

import pytest

from drawn import check_words
from harness import HIGHWATER, run, wait_for
from pages import (
    MARKUP,
    assert_fits,
    assert_no_markup_took_effect,
    at_both_widths,
    await_text,
    cells,
    text_of,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def story(visit, tmp_path):
    def open_story(*words):
        file = tmp_path / "story.html"
        file.write_text(run(HIGHWATER.with_name("tests") / "page_story", *words).stdout)
        return visit(file)

    return open_story


def step_to(page, kind):
    for _ in range(200):
        page.keyboard.press("ArrowRight")
        if page.locator("#events [aria-current]").get_attribute("data-kind") == kind:
            return
    raise AssertionError(f"no step led to {kind}")


@at_both_widths
def test_stepping_by_keyboard_reaches_the_truncation_of_acknowledged_records(story, picture):
    page = story()
    lost = int(re.search(r"(\d+) records lost", text_of(page, "#findings"))[1])
    assert lost > 0
    page.keyboard.press("Home")
    assert cells(page, "committed") == cells(page, "doomed") == 0

    step_to(page, "fault")
    assert "Cut links: 1↔2, 1↔3" in text_of(page, "#cluster")
    step_to(page, "finding")
    assert (cells(page, "doomed"), cells(page, "lost")) == (lost, 0)
    assert "still thinks it leads" in text_of(page, "#partitions")
    picture(page, "split-brain")

    step_to(page, "truncated")
    assert "truncates its log" in text_of(page, "#caption")
    assert (cells(page, "doomed"), cells(page, "lost")) == (0, lost)
    assert f"{lost} truncated, all acknowledged" in text_of(page, "#partitions")
    picture(page, "replay")

    page.keyboard.press("ArrowLeft")
    assert (cells(page, "doomed"), cells(page, "lost")) == (lost, 0)
    page.keyboard.press("End")
    assert f"{lost} lost, on no replica" in text_of(page, "#partitions")
    page.keyboard.press("f")
    assert f"{lost} records lost" in text_of(page, "#caption")


@at_both_widths
def test_the_fixed_run_truncates_too_but_loses_nothing(story, picture):
    page = story()
    page.get_by_role("button", name="Fixed").press("Enter")
    assert "acknowledges nothing" in text_of(page, "#introduction")
    page.keyboard.press("Home")
    step_to(page, "truncated")
    assert cells(page, "cut") > 0
    assert cells(page, "doomed") == cells(page, "lost") == 0
    picture(page, "fixed")


@at_both_widths
def test_it_plays_pauses_and_follows_the_slider(story):
    page = story()
    page.get_by_label("Time").fill("1.1")
    assert text_of(page, "#clock").startswith("1.100 s")
    early = cells(page, "committed")
    page.get_by_role("button", name="Play").click()
    wait_for(lambda: cells(page, "committed") > early, "the logs to grow")
    page.get_by_label("Speed").select_option("5")
    await_text(page, "#play", "Play")
    now, whole = text_of(page, "#clock").split(" of ")
    assert now == whole


@at_both_widths
def test_records_with_markup_stay_text(story):
    page = story(MARKUP)
    assert MARKUP in text_of(page, "#findings")
    assert_no_markup_took_effect(page)


@at_both_widths
def test_a_violation_opens_at_its_moment(visit, picture, tmp_path):
    file = tmp_path / "sim.html"
    words = ["sim", "--runs", 2000, "--without", "strict-min-isr", "--json", "--report", file]
    [violation] = json.loads(run(HIGHWATER, *words, check=False).stdout)["violations"]
    page = visit(file)
    assert f"seed {violation['seed']}, without strict-min-isr" in page.title()
    assert violation["invariant"] in text_of(page, "#caption")
    what = re.sub(r"^(\S+)-(\d+):", r"\1/\2:", violation["what"])  # As the page names a partition.
    assert what in text_of(page, "#findings")
    picture(page, "violation")


@at_both_widths
@pytest.mark.parametrize("seed", range(1, 7))
def test_a_random_run_can_be_drawn_at_any_time(visit, tmp_path, seed):
    run(HIGHWATER, "sim", "--seed", seed, "--report", tmp_path / "sim.html")
    page = visit(tmp_path / "sim.html")
    page.get_by_label("Internal").check()
    page.get_by_label("Routine too").check()
    records = 0
    for time in range(0, 30, 3):
        page.get_by_label("Time").fill(str(time))
        drawn = "".join(page.inner_html(part) for part in ("main", "aside", "footer"))
        assert not re.search("NaN|undefined|Infinity", drawn)
        check_words(text_of(page, "header, #partitions, #events"))
        records += cells(page, "committed") + cells(page, "pending")
    assert records > 0  # At any one time the partition on show may be empty.


@at_both_widths
def test_the_losses_of_a_passing_run_say_what_allowed_them(visit, picture, tmp_path):
    def page_with_losses(seed):
        run(HIGHWATER, "sim", "--seed", seed, "--report", tmp_path / "sim.html")
        return "records lost with acks=1" in (tmp_path / "sim.html").read_text()

    assert any(page_with_losses(seed) for seed in range(19, 30))
    page = visit(tmp_path / "sim.html")
    assert re.search(r"✓ .*no invariant broken, \d+ lost as their settings", text_of(page, "#runs"))
    page.locator("#findings article", has_text="with acks=1").get_by_text("Go to").first.click()
    assert "(acks=1)" in text_of(page, "#partitions .tag.loss")
    assert "breaks no invariant" in text_of(page, "#findings")
    assert page.locator("#findings .bad").count() == 0
    picture(page, "allowed")


@at_both_widths
def test_the_trials_of_a_chaos_run_lie_on_the_time_line(visit, picture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders = 'for n in $(seq 400); do echo "order-$n:$n"; sleep 0.02; done'
    produce = f"{HIGHWATER} produce orders --key-separator : --set enable.idempotence=false"
    words = ["--dir", "cluster", "--topic", "orders", "--id", "key", "--guarantee", "exactly-once"]
    words += ["--allow", "not_checked", "--json", "--report", "run.html"]
    for trial in ("leader-dies", "slow-failover", "lost-disk", "refusal", "deploy", "crash"):
        words += ["--without-trial", trial]
    done = run(HIGHWATER, "chaos", *words, "--", "sh", "-c", f"{orders} | {produce}", check=False)
    duplicated = json.loads(done.stdout)["duplicated"]
    assert duplicated > 0

    page = visit(tmp_path / "run.html")
    assert "In the trial lost-reply" in text_of(page, "#findings")
    assert page.locator("#partitions .link").count() > 0
    assert text_of(page, "#way").count("appends it") == 2
    assert_fits(page)
    picture(page, "trials")
    page.locator("#trials").get_by_role("button", name="✕ lost-reply").first.press("Enter")
    assert "Trial: lost-reply" in text_of(page, "#caption")
