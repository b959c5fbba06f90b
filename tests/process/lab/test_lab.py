"""Every lesson, and `highwater lab` around them."""

import json
import re

import pytest

from harness import HIGHWATER, ROOT, repeat_flag, run
from sites import assert_refused

NAMES = [path.stem.split("-", 1)[1] for path in sorted((ROOT / "lessons").glob("*.yaml"))]


def lab(*words):
    return json.loads(run(HIGHWATER, "lab", *words, "--json").stdout)


def test_the_list_has_every_safeguard_and_the_manual_has_the_rest():
    listed = [lesson["name"] for lesson in lab()["lessons"]]
    safeguards = run(HIGHWATER, "sim", "--list-safeguards").stdout.split()
    courses = re.findall(
        r"^\| (?:The \w+|Transactions) \|(.*)", (ROOT / "docs/lessons.md").read_text(), re.M
    )
    assert listed == NAMES
    assert sorted(listed) == sorted(safeguards + re.findall(r"`(.*?)`", "".join(courses)))


@pytest.mark.parametrize("name", NAMES)
def test_a_lesson(name):
    lesson = lab(name)
    assert lesson["broken"]["anomaly"] == lesson["shows"]
    assert (lesson["fixed"]["anomaly"], lesson["fixed"]["verdict"]) == (None, "ok")
    assert lesson["broken"]["timeline"]
    assert lab(name, "--broken", *repeat_flag("--set", lesson["fix"]))["broken"]["anomaly"] is None

    source = (ROOT / lesson["code"]["file"]).read_text()
    assert re.search(rf"^\S.* {lesson['code']['function']}\(", source, re.M)


@pytest.mark.parametrize(
    ("name", "count", "cause", "advice"),
    [
        ("acks-0", 50, "They were sent with acks=0", "Set acks=all"),
        ("retention", 207, "They were deleted before the group read them", "Raise retention.ms"),
        ("auto-commit", 143, "Their offsets were committed, and", "enable.auto.commit=false"),
        ("mark-then-process", 1, "The application crashed while", "Do not mark an id as seen"),
        ("swallowed-error", 1, "They were fetched and have no result", "When a record fails"),
        ("generation-check", 252, "The safeguard generation-check is off", "generation"),
    ],
)
def test_a_lesson_fails_by_one_finding_with_its_own_cause(name, count, cause, advice):
    [finding] = [one for one in lab(name, "--broken")["broken"]["findings"] if one["fails"]]
    assert finding["count"] == count
    assert finding["cause"].startswith(cause)
    assert advice in finding["advice"]


@pytest.mark.parametrize(
    ("fault", "remedy"), [("isolate 1", "heal"), ("isolate 1", "heal 1"), ("pause 1", "resume 1")]
)
def test_a_fault_that_was_mended_does_not_end_a_later_one(tmp_path, fault, remedy):
    script = [f"{fault} --for 1s", remedy, fault, "10s"]
    (tmp_path / "own.yaml").write_text(json.dumps({"format": 1, "title": "Own", "script": script}))
    timeline = lab(tmp_path / "own.yaml", "--broken")["broken"]["timeline"]
    assert "broker 2 leads in epoch 1" in str(timeline)


def test_healing_one_node_joins_it_to_the_others_again(tmp_path):
    script = ["isolate 1", "heal 1", "10s"]
    (tmp_path / "own.yaml").write_text(json.dumps({"format": 1, "title": "Own", "script": script}))
    timeline = lab(tmp_path / "own.yaml", "--broken")["broken"]["timeline"]
    assert "FAULT heal 1" in str(timeline)
    assert "leads in epoch 1" not in str(timeline)


def test_the_figures_that_lessons_give():
    split_brain = lab("split-brain", "--broken")["broken"]
    assert 1100 < split_brain["lost"] < 1300
    assert {finding["partition"] for finding in split_brain["findings"]} == {0, 1, 2}
    lease = {"broker.leader.lease.enable": "true", "broker.session.timeout.ms": 2000}
    lease["broker.heartbeat.interval.ms"] = 250
    assert lab("split-brain", "--broken", *repeat_flag("--set", lease))["broken"]["lost"] < 200

    [repeated, _] = lab("rebalance", "--broken")["broken"]["findings"]
    assert (repeated["examples"][0]["offset"], repeated["count"]) == (300, 200)


@pytest.mark.parametrize(
    ("name", "words", "anomaly"),
    [
        ("swallowed-error", ["--set", "app.on.error=dead-letter"], None),
        ("buffer-full", ["--set", "app.sending=outbox", "--set", "producer.max.block.ms=0"], None),
        ("auto-commit", ["--set", "app.workers=false"], None),
        ("half-transaction", ["--set", "app.transactions=true"], "half_transaction"),
        (
            "retry-duplicates",
            ["--set", "producer.enable.idempotence=true", "--without", "sequence-check"],
            "duplicated",
        ),
    ],
)
def test_other_settings(name, words, anomaly):
    assert lab(name, "--broken", *words)["broken"]["anomaly"] == anomaly


def test_an_exported_lesson_runs_as_an_editor_saves_it(tmp_path):
    text = run(HIGHWATER, "lab", "acks-1", "--export").stdout
    edited = text.replace("script:", "\nScript:  ").replace("run producer", "Run  producer ")
    (tmp_path / "mine.yaml").write_bytes(("\ufeff" + edited).replace("\n", "\r\n").encode())
    assert lab(tmp_path / "mine.yaml")["broken"] == lab("acks-1")["broken"]


def test_the_text_and_the_report(tmp_path):
    text = run(HIGHWATER, "lab", "acks-1", "--report", tmp_path / "acks-1.html").stdout
    assert re.search(r"^anomaly +lost +none$", text, re.M)
    assert "truncates its log" in text
    assert text.endswith("Leader::acknowledges in broker/replication/leader.cc\n")
    page = (tmp_path / "acks-1.html").read_text()
    assert "Broken: producer.acks=1" in page
    assert "Fixed: producer.acks=all" in page


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["acks-2"], "split-brain"),
        (["acks-1", "--set", "acks=all"], "producer."),
        (["acks-1", "--set", "producer.ack=all"], "acks"),
        (["acks-1", "--set", "app.dedup=maybe"], "atomic"),
        (["acks-1", "--set", "topic.flush.message=1"], "flush.message"),
        (["acks-1", "--without", "luck"], "--list-safeguards"),
        (["acks-1", "--brokn"], "--brokn"),
        (["--export"], "name a lesson"),
        (["--report", "course.html"], "a folder for the whole course"),
        (["--report", "course", "--broken"], "name a lesson"),
    ],
)
def test_wrong_usage(words, cause):
    assert_refused(run(HIGHWATER, "lab", *words, check=False), 2, cause)


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "  \n\n"])
def test_a_file_as_an_editor_saved_it(tmp_path, line_end):
    text = "\ufefftitle:  Mine\nbrokers : 1\nscript:\n  - wait 1s\n".replace("\n", line_end)
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    assert lab(tmp_path / "mine.yaml", "--broken")["title"] == "Mine"


def test_text_may_run_over_several_lines(tmp_path):
    text = "---\ntitle: >\n  Mine\n  - all mine\n"
    text += "script:\n  - say a - b\n    c\n  - kill 1\n    --for 1s\n---\n"
    (tmp_path / "mine.yaml").write_text(text)
    assert lab(tmp_path / "mine.yaml", "--broken")["title"] == "Mine - all mine"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format: 2\n", "mine.yaml:1: this program reads format 1"),
        ("title: x\nscirpt: []\n", "mine.yaml:2"),
        ("script:\n  - wait 1s\n  - explode 1\n", "mine.yaml:3"),
        ("script:\n  - kill 7\n", "no node"),
        ("script:\n  - 1h\n", "at most"),
        ("script:\n  - crash consumer\n", "has not been run"),
        ("script: [", "mine.yaml:"),
        ("topics:\n\torders:\n\t\tleader: 1\n", "not tabs"),
        ("title:\u00a0x\nscript: []\n", "no-break spaces"),
        ("", "needs a script"),
        ("script:\n  - say Hello\n    - kill 1\n", 'mine.yaml:3: "- kill 1" is indented so far'),
        ("script:\r\n- say Hello\r\n\r\n - kill 1\r\n", 'mine.yaml:4: "- kill 1" is'),
        ("story: >\n  Once\n  Brokers: 1\nscript: [wait 1s]\n", 'mine.yaml:3: "Brokers: 1" is'),
        ("script:\n  - read orders\n    kill 1\n", "read takes only a topic"),
        ("script:\n  - elect-preferred\n    kill 1\n", "elect-preferred takes nothing"),
        (
            "script: [kill 1]\nScript: [kill 2]\n",
            'mine.yaml:2: "Script" is given already, in line 1',
        ),
        (
            "broken:\n  producer.acks: 1\n  producer.acks: 0\n",
            'mine.yaml:3: "producer.acks" is given',
        ),
        ("topics:\n  orders:\n  orders:\n", 'mine.yaml:3: "orders" is given already'),
        ("topics:\n  orders: {leader: 1, leader: 2}\n", '"leader" is given already'),
        ("script: [wait 1s]\n---\nbrokers: 1\n", "mine.yaml:3: a file holds one lesson"),
    ],
)
def test_a_wrong_file(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    assert_refused(run(HIGHWATER, "lab", tmp_path / "mine.yaml", check=False), 2, cause)
