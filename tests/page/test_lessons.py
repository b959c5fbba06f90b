"""The course that `highwater lab --report DIR` writes, lesson by lesson."""

import json
import re

import pytest

import drawn
from drawn import IN_SIGHT, READ_PICTURE, STEP_THROUGH, Picture
from harness import HIGHWATER, ROOT, run, wait_for
from pages import (
    MARKUP,
    assert_fits,
    assert_no_markup_took_effect,
    at_both_widths,
    on_every_screen,
    text_of,
)

pytestmark = pytest.mark.slow

NAMES = [path.stem.split("-", 1)[1] for path in sorted((ROOT / "lessons").glob("*.yaml"))]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "the course"
    written = json.loads(run(HIGHWATER, "lab", "--report", folder, "--json", timeout=900).stdout)
    assert written == {"index": str(folder / "index.html"), "lessons": len(NAMES)}
    return folder


@pytest.fixture
def lesson(visit, course):
    return lambda name: visit(course / f"{name}.html")


def now(page):
    return Picture.of(page.evaluate(READ_PICTURE))


def ends(picture, name="orders/0"):
    return [picture[name].end(broker) for broker in (1, 2, 3)]


def down(picture):
    return [node for node, state in picture.nodes.items() if state == "✕ down"]


def label(picture, broker, name="orders/0"):
    return picture[name].row(f"Broker {broker}").label


def has_two_of_three_logs_alike(picture):
    logs = [row.cells for row in picture["metadata"].rows if "replica" in row.look]
    terms = [
        {(classes[-1], i) for classes, low, high in log for i in range(low, high)} for log in logs
    ]
    return sum(terms[i] == terms[i - 1] for i in range(3)) == 1


# What each note of a lesson says about the picture. It must hold in both runs.
NOTES = {
    "The producer's packets no longer": lambda p: "Cut links: clients↔1" in p.links,
    "The followers have fallen behind": lambda p: ends(p)[0] > max(ends(p)[1:]),
    "A follower has taken over": lambda p: "★" in label(p, 2) and down(p) == ["1"],
    "Broker 1 is cut off": lambda p: "1↔2, 1↔3, 1↔101" in p.links and "clients" not in p.links,
    "The controller has elected": lambda p: "still thinks it leads" in label(p, 1, "payments/0"),
    "The cut has healed": lambda p: not p.links,
    "The ISR is now the leader alone": lambda p: p["orders/0"].says("ISR {1}"),
    "Broker 1 has lost its disk": lambda p: ends(p)[0] == 0 < min(ends(p)[1:]),
    "Only a replica that lacks": lambda p: down(p) == ["1", "2"] and ends(p)[2] < ends(p)[0],
    "All three replicas have": lambda p: ends(p) == [200] * 3,
    "The group stands still": lambda p: "crashed" in p.members("consumer")[0].label,
    "A new member is about to": lambda p: "owns it" in p.members("consumer-b")[0].label,
    "Broker 3 follows broker 2": lambda p: "★" in label(p, 2) and "2↔3" in p.links,
    "Broker 1 never learns": lambda p: "→1" in p.links,
    "Broker 2 will lead": lambda p: p["orders/0"].row("Broker 2").offsets("pending") == {0},
    "The controller counts broker 2 in": lambda p: (
        p["orders/0"].says("ISR {1,2,3}") and "ISR {1,3}" in p["orders/0"].views["1"]
    ),
    "The power cut took the record": lambda p: [p["orders/0"].end(i) for i in (1, 2)] == [0, 1],
    "Two of the three now hold": has_two_of_three_logs_alike,
    "The next owner will start": lambda p: "crashed" in p.members("consumer-a")[0].label,
}


def check_step(picture):
    drawn.check_counts(picture)
    if picture.kind in ("finding", "warning"):
        drawn.check_finding(picture)
    elif picture.kind == "note":
        [holds] = [holds for words, holds in NOTES.items() if picture.caption.startswith(words)]
        assert holds(picture)
    elif not drawn.check_caption(picture):
        assert not re.match("isr_|elected|leading|truncated|broker_(un)?fenced", picture.kind)


def assert_opens_on_its_records_and_cause(page):
    affected = ".marked.bad, .row:has(.doomed, .lost, .abandoned)"
    rows = ".row.member" if "has done nothing" in now(page).caption else affected
    assert set(page.evaluate(IN_SIGHT, rows)) == {True}
    cause = page.locator("#findings p").first
    if page.viewport_size["width"] < 1000:
        assert text_of(page, "#caption .cause") == cause.inner_text()
        cause = page.locator("#caption .cause")
    box = cause.bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] < page.locator("footer").bounding_box()["y"]


@at_both_widths
@pytest.mark.parametrize("name", NAMES)
def test_every_step_of_both_runs_agrees_with_its_picture(lesson, name):
    page = lesson(name)
    assert now(page).kind == "finding"
    check_step(now(page))
    assert_opens_on_its_records_and_cause(page)
    assert_fits(page)
    for side in ("Broken", "Fixed"):
        page.get_by_role("button", name=f"{side}:").click()
        page.keyboard.press("Home")
        forwards = [Picture.of(one) for one in page.evaluate(STEP_THROUGH, "ArrowRight")]
        backwards = [Picture.of(one) for one in page.evaluate(STEP_THROUGH, "ArrowLeft")]
        assert forwards
        assert [one.caption for one in backwards[::-1]] == [one.caption for one in forwards]
        for picture in forwards + backwards:
            check_step(picture)
        drawn.check_faults(forwards)
        drawn.check_words(" | ".join(one.caption for one in forwards))
        drawn.check_words(text_of(page, "header, main, aside"))
        assert any(one.kind == "finding" for one in forwards) == (side == "Broken")
        rows = [row for one in forwards for card in one.cards for row in card.rows]
        assert any({"marked", "bad"} <= set(row.look) for row in rows) <= (side == "Broken")


@pytest.mark.parametrize("name", NAMES)
def test_a_lesson_has_its_moral_and_its_rule_as_the_source_has_it(lesson, name):
    [path] = (ROOT / "lessons").glob(f"??-{name}.yaml")
    file, function = re.search(r"file: (.*)\n +function: (.*)", path.read_text()).groups()
    moral = re.search(r"moral: >\n(.*?)\ncode:", path.read_text(), re.S)[1]
    page = lesson(name)
    assert " ".join(moral.split()) in text_of(page, "#lesson")
    if f"safeguard.{name}: off" in path.read_text():
        assert f"The safeguard {name} is off. When on, it " in text_of(page, "#findings")

    page.get_by_role("button", name=f"Read {function}").press("Enter")
    line = int(re.search(rf"{re.escape(function)} in {file}:(\d+)", text_of(page, "#rule"))[1])
    shown = page.locator("#rule pre").text_content()
    source = (ROOT / file).read_text().splitlines(keepends=True)
    assert shown == "".join(source[line - 1 :][: shown.count("\n")])
    assert f" {function}(" in shown
    assert shown.count("{") == shown.count("}") > 0


@on_every_screen
def test_the_index_leads_through_the_course(browsers, screen, course, picture):
    page = browsers(screen.browser).new_page(viewport={"width": screen.width, "height": 768})
    page.goto((course / "index.html").as_uri())
    links = page.locator("#course a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert links == [f"{name}.html" for name in NAMES]
    assert text_of(page, "#course h2").startswith(
        "The broker The producer The consumer Transactions"
    )
    assert_fits(page)
    picture(page, "course")

    page.get_by_role("link", name="A network blip").press("Enter")
    page.get_by_role("link", name="The leader dies ahead").press("Enter")
    page.wait_for_url("**/acks-1.html")
    page.get_by_role("link", name="All lessons").click()
    page.wait_for_url("**/index.html")
    page.close()


@on_every_screen
@pytest.mark.parametrize("name", ["split-brain", "retry-duplicates", "auto-commit", "zombie"])
def test_a_lesson_opens_on_its_records_and_fits(lesson, picture, name):
    page = lesson(name)
    check_step(now(page))
    assert_opens_on_its_records_and_cause(page)
    assert_fits(page)
    picture(page, name)
    page.keyboard.press("c")
    assert_fits(page)
    page.get_by_role("button", name="Read ").click()
    assert_fits(page)


@at_both_widths
def test_split_brain_opens_on_all_its_losses_and_never_calls_one_gone_too_early(lesson):
    page = lesson("split-brain")
    opening = now(page)
    assert opening.charts == {"Replicated records/s:": 0}  # The burst comes after the heal.
    for headline, so_far in opening.findings:
        count, name = re.fullmatch(r"✕ (\d+) records lost with acks=1 in (\S+)", headline).groups()
        assert (len(opening[name].offsets("doomed")), so_far) == (int(count), "")
    for tenths in range(100, 180, 3):
        page.get_by_label("Time").fill(f"{tenths / 10:g}")
        assert "on no replica" not in text_of(page, "#partitions")
        drawn.check_counts(now(page))


@at_both_widths
def test_a_zombie_only_thinks_that_it_owns_its_partition(lesson):
    card = now(lesson("zombie"))["orders/0"]
    assert [row.label for row in card.rows if "member" in row.look] == [
        "consumer-a still thinks it owns it",
        "consumer-b owns it",
    ]


@at_both_widths
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("epoch-per-transaction", "producer had not asked to commit this transaction"),
        (
            "stable-offsets",
            "consumer-b began at 0, while consumer-a's open transaction held offset 20",
        ),
    ],
)
def test_a_lesson_on_a_late_commit_opens_on_its_reason(lesson, name, reason):
    page = lesson(name)
    assert text_of(page, ".reason > :first-child") == reason
    assert page.evaluate(IN_SIGHT, ".reason") == [True]
    assert "LSO" not in text_of(page, "#partitions")
    page.get_by_role("button", name="Fixed:").click()
    page.keyboard.press("End")
    assert page.locator(".reason").count() == 0


@at_both_widths
def test_isr_of_one_explains_the_records_that_the_followers_had(lesson):
    page = lesson("isr-of-one")
    card = now(page)["orders/0"]
    held, gone = card.row("Broker 2").offsets("doomed"), card.offsets("lost")
    assert len(held) > 90
    assert len(held | gone) == 240
    assert "other replicas truncate theirs to match" in text_of(page, "#findings")
    assert "Broker 2 truncates it" in text_of(page, "#way")


@on_every_screen
def test_the_keys_zoom_to_single_records_and_pick_them(lesson):
    page = lesson("sequence-check")
    page.get_by_role("button", name="Zoom out").click()
    page.keyboard.press("-")
    assert "2 records to a cell" in text_of(page, "#partitions")
    assert "order-" not in page.locator("#partitions .replica").first.text_content()
    page.keyboard.press("+")
    page.keyboard.press("+")

    picked = text_of(page, "#way-title code")
    sequence = int(re.search(r"sequence (\d+)", text_of(page, "#way"))[1])
    assert text_of(page, "#way").count(f"sequence {sequence}.") == 2
    assert picked in page.locator("#partitions .replica").first.text_content()
    assert f"seq {sequence}" in page.locator("#partitions .senders").text_content()
    page.keyboard.press("End")
    page.keyboard.press(".")
    assert text_of(page, "#way-title code") != picked
    page.locator("#partitions .mark.duplicated [data-do=pick]").first.click()
    assert text_of(page, "#way-title code") == picked


@at_both_widths
def test_a_producer_s_records_are_buffered_in_flight_retried_and_refused(lesson):
    page = lesson("buffer-full")
    page.get_by_label("Time").fill("3")
    tallies = now(page)["producer"].tallies
    assert min(tallies[state] for state in ("in flight", "refused", "acknowledged")) > 0
    assert "producer acks=all" in text_of(page, "#producers")

    page = lesson("reorder")
    tallies = now(page)["producer"].tallies
    assert (tallies["in flight"], tallies["retried"]) == (5, 1)
    assert tallies["buffered"] > 0
    assert re.search("NOT_ENOUGH_REPLICAS.*retries it.*appends it", text_of(page, "#way"))


@at_both_widths
def test_an_aborted_record_is_drawn_as_aborted_and_is_not_read(lesson):
    page = lesson("half-transaction")
    page.get_by_role("button", name="Fixed:").click()
    page.get_by_label("Time").fill("2.5")
    [half] = now(page)["orders/0"].offsets("open")
    page.keyboard.press("End")
    card = now(page)["orders/0"]
    assert card.offsets("aborted") == {half, half + 1}
    assert half + 1 in card.offsets("marker")
    assert half not in card.offsets("processed", "held")
    assert "Consumers see it" not in page.inner_html("#legend")


@at_both_widths
def test_only_a_group_s_offset_and_a_transaction_are_called_committed(lesson):
    page = lesson("stable-offsets")
    for part in ("#partitions", "#legend", "#charts"):
        words = page.locator(part).text_content().replace("\u00a0", " ")
        assert not re.search("[Cc]ommitted(?! offset| transaction| by its| *●|[A-Z]|$)", words)


@at_both_widths
def test_both_runs_are_compared_at_one_moment(lesson, picture):
    page = lesson("acks-1")
    moment = now(page).clock.split(" of ")[0]
    page.keyboard.press("c")
    broken, fixed = (card for card in now(page).cards if card.name == "orders/0")
    assert broken.window == fixed.window
    assert (bool(broken.loss), fixed.loss) == (True, "")
    assert re.search("Broken.*acks=1.*Fixed.*acks=all", text_of(page, "#way"))
    picture(page, "compare")

    page.get_by_role("button", name="Fixed:").click()
    assert now(page).clock.split(" of ")[0] == moment
    page.get_by_role("button", name="Compare").click()
    assert [card.rows for card in now(page).cards if card.name == "orders/0"] != []
    assert "Broken" not in text_of(page, "#partitions")


@on_every_screen
def test_the_keys_work_after_a_click_on_the_slider(lesson):
    page = lesson("acks-1")
    page.get_by_label("Time").click(position={"x": 30, "y": 8})
    assert now(page).kind == ""
    page.keyboard.press("ArrowRight")
    assert now(page).kind == "fault"
    page.keyboard.press("f")
    assert now(page).kind == "finding"
    page.keyboard.press(" ")
    assert text_of(page, "#play") == "Pause"


@at_both_widths
def test_a_story_of_milliseconds_plays_one_event_at_a_time(lesson):
    page = lesson("monotone-offsets")
    page.keyboard.press("Home")
    steps = page.evaluate(STEP_THROUGH, "ArrowRight")[:5]
    assert float(steps[-1]["clock"].split()[0]) < 0.05

    page.keyboard.press("Home")
    page.evaluate("""() => {
      window.played = [];
      const caption = document.querySelector("#caption");
      new MutationObserver(() => {
        const words = caption.querySelector("p:not(.earlier) > time ~ :last-child")?.textContent;
        if (words && words !== played.at(-1)) played.push(words);
      }).observe(caption, { subtree: true, childList: true, attributes: true });
    }""")
    page.keyboard.press(" ")
    wait_for(lambda: len(page.evaluate("played")) >= 5, "five events to be played")
    assert page.evaluate("played")[:5] == [step["caption"] for step in steps]


@at_both_widths
def test_two_losses_at_the_same_offsets_stay_two_ranges(visit, tmp_path):
    script = []
    for old, new in [(1, 2), (2, 1)]:
        script += [f"isolate {old}", *(f"write orders {id}{old} acks=1" for id in "ab")]
        script += [f"await leader orders {new}", "heal", "await isr orders 1,2,3", "wait 4s"]
    (tmp_path / "own.yaml").write_text(json.dumps({"format": 1, "title": "Own", "script": script}))
    run(HIGHWATER, "lab", tmp_path / "own.yaml", "--broken", "--report", tmp_path / "own.html")

    page = visit(tmp_path / "own.html")
    page.keyboard.press("End")
    [row] = [row for row in now(page)["orders/0"].rows if "removed" in row.look]
    assert (row.label, row.figures) == ("✕ 4 lost, on no replica", "offsets 0\u20131, 0\u20131")


@at_both_widths
def test_the_text_of_one_s_own_lesson_stays_text(visit, tmp_path):
    own = {"title": MARKUP, "story": MARKUP, "moral": MARKUP, "format": 1}
    own["code"] = {"file": MARKUP, "function": MARKUP}
    own["settings"] = {"consumer.group.id": MARKUP, "app.records": 5, "app.fail.record": 2}
    own["broken"] = {"app.on.error": "swallow"}
    process = "consumer" + MARKUP.replace(" ", "/")
    own["script"] = [f"run {process}", "run producer<i>", f"say {MARKUP}", "write orders <img>"]
    (tmp_path / "own.yaml").write_text(json.dumps(own))
    run(HIGHWATER, "lab", tmp_path / "own.yaml", "--report", tmp_path / "own.html")

    page = visit(tmp_path / "own.html")
    for part in ("#title", "#introduction", "#lesson", "#findings", "#events", "#partitions"):
        assert MARKUP in text_of(page, part)
    assert "<img>" in text_of(page, "#events")
    page.locator("#findings").get_by_role("button", name="order-2").click()
    assert process in text_of(page, "#way")
    assert "producer<i>" in text_of(page, "#producers")
    assert "Next:" not in text_of(page, "#lesson")
    assert_no_markup_took_effect(page)
