"""The live page says what is so, and a newcomer needs nothing else."""

import contextlib
import re
import signal

import pytest

from client import Client
from commands import Commands
from harness import BROKERS, Cluster, Process, assert_stays, process_status, wait_for
from pages import (
    MARKUP,
    assert_fits,
    assert_no_markup_took_effect,
    at_both_widths,
    await_text,
    on_every_screen,
    text_of,
)

pytestmark = pytest.mark.slow

SAMPLE = "highwater-sample"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def assert_tab_reaches_every_control(page):
    stops = page.evaluate("""() => {
      const controls = "button, input, select, [tabindex='0']";
      window.unreached = new Set(document.querySelectorAll(controls));
      for (const one of unreached) if (!one.checkVisibility()) unreached.delete(one);
      addEventListener("focusin", ({ target }) => unreached.delete(target));
      const stops = unreached.size;
      [...unreached][0].focus();
      return stops;
    }""")
    for _ in range(stops - 1):
        page.keyboard.press("Tab")
    assert page.evaluate("[...unreached].map((one) => one.outerHTML)") == []


def count(page, words):
    found = re.search(rf"([\d,]+) {words}", text_of(page, "#traffic-counts"))
    return int(found[1].replace(",", "")) if found else 0


def with_orders(cluster, visit):
    client = Client(cluster.live_brokers)
    client.create_topic("orders")
    client.write("orders", b"early")
    leader = client.await_serving("orders", isr=BROKERS)
    page = visit(cluster.control)
    await_text(page, "#health", "1 healthy")
    return page, leader


def isolate_the_leader_and_heal(page, epoch):
    read = count(page, "read")
    wait_for(lambda: count(page, "read") > read, "the traffic to flow")
    press(page, "Isolate leader")
    await_text(page, "#partitions .facts", f"epoch {epoch}")
    sent = count(page, "sent")
    passed = lambda: count(page, "read") + count(page, "never reached") > sent  # noqa: E731
    wait_for(passed, "the consumer to reach the new leader's records", 60)
    press(page, "Heal all")
    await_text(page, "#health", "1 healthy")


@pytest.mark.timeout(600)
@on_every_screen
def test_by_keyboard_alone_a_newcomer_loses_records_and_then_does_not(cluster, visit, picture):
    page = visit(cluster.control)
    await_text(page, "#traffic", "10 records a second")
    picture(page, "newcomer-1")
    press(page, "Start")
    await_text(page, "#traffic", "To lose records, press Isolate leader")
    isolate_the_leader_and_heal(page, epoch=1)
    first = count(page, "never reached")
    assert first > 0
    await_text(page, "#findings", f"{first} acknowledged records lost in {SAMPLE}/0")
    assert "With acks=1 the leader" in text_of(page, "#findings")
    assert "Fix: Set acks=all" in text_of(page, "#findings")
    picture(page, "newcomer-2")
    assert_fits(page)

    isolate_the_leader_and_heal(page, epoch=2)
    lost = count(page, "never reached")
    await_text(page, "#findings", f"{lost - first} acknowledged records lost")
    await_text(page, "#partitions", f"{lost} lost, on no replica")
    # The safe records between the two losses are in no range.
    rows = text_of(page, "#partitions .removed")
    ranges = re.findall(r"(\d+)\u2013(\d+)", rows)
    sizes = [int(last) - int(base) + 1 for base, last in ranges]
    assert sizes in ([first, lost - first], [lost]), rows  # They may be adjacent.

    page.get_by_label("The producer's acks").press("ArrowDown")
    await_text(page, "#traffic", "Records wait for the next leader")
    isolate_the_leader_and_heal(page, epoch=3)
    press(page, "Stop")
    await_text(page, "#traffic-switch", "Start")
    assert "none missed" in text_of(page, "#traffic-counts")
    assert count(page, "sent") == count(page, "acknowledged") > 0
    picture(page, "newcomer-3")
    assert cluster.audit()["lost"] == lost


@at_both_widths
def test_it_says_what_clients_cannot_do_and_why(cluster, visit, picture):
    page, leader = with_orders(cluster, visit)
    cluster.kill(*(broker for broker in BROKERS if broker != leader))
    await_text(page, "#findings", "orders/0: acks=all is refused")
    assert "The ISR has 1 replica and min.insync.replicas is 2" in text_of(page, "#findings")
    press(page, "1 under-replicated")
    assert "below minimum ISR: acks=all is refused" in text_of(page, "#partitions")
    press(page, "1 under-replicated")
    picture(page, "below-minimum")
    assert_fits(page)

    cluster.fault("heal")
    await_text(page, "#health", "1 healthy")
    assert page.locator("#findings").is_hidden()
    cluster.kill(*sorted(cluster.nodes, reverse=True))  # No controller is left to notice.
    await_text(page, "#findings", "orders/0: no reads or writes")
    assert "1 offline" in text_of(page, "#health")
    assert "healthy" not in text_of(page, "#health")


@at_both_widths
def test_an_election_without_a_quorum_is_not_announced(cluster, visit, picture):
    page, leader = with_orders(cluster, visit)
    await_text(page, "#cluster", "★ active")
    active = int(re.search(r"Controller (\d+) ?★", page.text_content("#cluster"))[1])
    cluster.pause(*(node for node in cluster.nodes if node not in [*BROKERS, active]))
    cluster.processes[leader].signal(signal.SIGKILL)

    await_text(page, "#events [data-kind=uncommitted]", "leads in epoch 1")
    await_text(page, "#cluster", "none active")
    assert page.locator("#events [data-kind^=elected]").count() == 0
    assert "epoch 0" in text_of(page, "#partitions")
    assert "no quorum" in text_of(page, "#findings")
    assert f"The leader, broker {leader}, is down" in text_of(page, "#findings")
    picture(page, "no-quorum")


def test_a_leader_that_runs_but_serves_nobody_is_offline(cluster, visit):
    page, leader = with_orders(cluster, visit)
    cluster.kill(*sorted(set(cluster.nodes) - {leader}, reverse=True))
    await_text(page, "#findings", f"The leader, broker {leader}, refuses clients")
    cluster.fault("heal")
    await_text(page, "#health", "1 healthy")

    cluster.kill(*sorted(cluster.nodes, reverse=True))
    for broker in BROKERS:
        cluster.fault(f"kill {broker} --for 1ms")  # Unlike `start`, it does not wait for readiness.
    await_text(page, "#findings", "is not ready: no controller has admitted it")


@on_every_screen
def test_faults_are_sent_once_and_told_whole(cluster, visit, picture):
    page, leader = with_orders(cluster, visit)
    page.get_by_role("button", name="Kill leader").dblclick()
    await_text(page, "#partitions", "epoch 1")
    assert [fault["nodes"] for fault in cluster.fault("list")["faults"]] == [[leader]]

    page.get_by_label("A fault").fill(MARKUP.replace('"', ""))
    page.keyboard.press("Enter")
    await_text(page, "#refusal", "was refused")
    assert "<img src=x" in text_of(page, "#refusal")
    assert "rolling-restart" in text_of(page, "#refusal")
    assert page.locator("#refusal p").evaluate("(p) => p.scrollHeight <= p.clientHeight")
    await_text(page, "#caption", f"kill leader:orders/0 (node {leader})")
    assert_no_markup_took_effect(page)
    picture(page, "refusal")
    assert_fits(page)
    assert_tab_reaches_every_control(page)
    press(page, "Dismiss")
    assert text_of(page, "#refusal") == ""

    cluster.fault("heal")
    cluster.fault("delay 1 --by 1ms --for 10ms --every 1h")
    await_text(page, "#caption", "Repeats until Heal all: delay 1 --by 1ms")
    press(page, "Heal all")
    await_text(page, "#caption", "No fault is in force")


@at_both_widths
def test_the_events_follow_unless_the_reader_has_scrolled_away(cluster, visit):
    page, _ = with_orders(cluster, visit)
    events = page.locator("#events")
    below = "(list) => list.scrollHeight - list.scrollTop - list.clientHeight"

    def happen(words, times=1):
        for _ in range(times):
            cluster.fault(f"{words} --for 1ms")
        ends = events.get_by_text(f"Fault ends: {words}")
        wait_for(lambda: ends.count() == times, f"{words} to have ended {times} times")

    happen("delay 1 --by 1ms", times=20)
    assert events.evaluate("(list) => list.scrollTop") > 100
    Commands(cluster)("consume", "orders", "--group", "late", "--from-beginning", "--until-end")
    await_text(page, "#groups", "late")
    happen("delay 2 --by 1ms")
    assert events.evaluate(below) < 2

    events.press("Home")
    wait_for(lambda: events.evaluate("(list) => list.scrollTop") == 0, "the list's start")
    happen("delay 3 --by 1ms")
    assert events.evaluate("(list) => list.scrollTop") == 0


@at_both_widths
def test_a_frozen_or_stopped_cluster_does_not_look_alive(cluster, visit, picture):
    page, _ = with_orders(cluster, visit)
    looks = lambda: page.locator("#cluster").evaluate("(map) => getComputedStyle(map).filter")  # noqa: E731
    supervisor = Process(process_status(cluster.nodes[1]["pid"], "PPid"))
    supervisor.pause()
    try:
        await_text(page, "#runs", "does not answer")
        assert "This picture is from" in text_of(page, "#caption")
        assert looks() == "grayscale(1)"
        press(page, "Kill leader")
        await_text(page, "#refusal", "was not sent")
        picture(page, "frozen")
    finally:
        supervisor.signal(signal.SIGCONT)
    await_text(page, "#caption", "No fault is in force")
    assert looks() == "none"
    assert_stays(lambda: cluster.crashed() == [], "the fault was dropped", 1)

    cluster.close()
    await_text(page, "#caption", "This picture is from")
    assert looks() == "grayscale(1)"


def test_losses_with_acks_all_are_not_blamed_on_acks(cluster, visit):
    client = Client(cluster.live_brokers)
    hw = Commands(cluster)
    unclean = ["--set", "unclean.leader.election.enable=true", "--set", "min.insync.replicas=1"]
    hw("topic", "create", "risky", "--partitions", 1, "--replicas", 2, *unclean)
    page = visit(cluster.control)
    client.await_serving("risky")
    [follower] = cluster.fault("stop follower:risky/0")["nodes"]
    hw("produce", "risky", stdin=b"only here\n" * 3)
    cluster.fault("kill leader:risky/0")
    cluster.fault(f"start {follower}")
    await_text(page, "#findings", "3 acknowledged records lost in risky/0")
    assert "Fix: Set unclean.leader.election.enable=false" in text_of(page, "#findings")

    cluster.fault("heal")
    hw("topic", "create", "cached", "--partitions", 1, "--set", "flush.ms=3600000")
    hw("produce", "cached", stdin=b"never synced\n" * 4)
    cluster.fault("power-cut all")
    cluster.fault("heal")
    await_text(page, "#findings", "4 acknowledged records lost in cached/0")
    assert "Fix: Set flush.messages=1" in text_of(page, "#findings article:first-child")
    assert "acks=1" not in text_of(page, "#findings")


@at_both_widths
def test_the_map_of_many_nodes_fits(tmp_path, visit, picture):
    with contextlib.closing(Cluster(tmp_path / "many")) as cluster:
        cluster.up("--brokers", "8", "--combined")
        cluster.fault("cut 1 8")
        cluster.fault("slow-disk 5 --by 1ms")
        page = visit(cluster.control)
        await_text(page, "#cluster", "Cut links: 1↔8")
        picture(page, "many")
        assert_fits(page)
