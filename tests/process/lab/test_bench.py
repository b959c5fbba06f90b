"""What `highwater bench` reports and leaves behind. How fast things are is not for tests."""

import json
import os
import signal
import subprocess
from html.parser import HTMLParser

import pytest

from commands import running
from harness import HIGHWATER, Cluster, repeat_flag, run, wait_for
from sites import SMALL, assert_refused, highwater

BRIEF = ("--warmup", "0s", "--duration", "300ms", "--repeat", "1")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where a temporary cluster goes. No other cluster is to be found by default."""
    monkeypatch.setenv("HIGHWATER_DIR", str(tmp_path / "nothing"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def variants(*options):
    return json.loads(run(HIGHWATER, "bench", "--json", *BRIEF, *options).stdout)["variants"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_variants_take_turns_on_any_address_and_leave_no_topic(system, hw, name):
    where = ["--bootstrap-server", system.bootstrap, "--topic", name]
    load = ["--rate", 1000, "--record-size", "2KB", "--partitions", 2, "--repeat", 2]
    found = variants(*where, *load, "--compare", "acks=0,1,all")

    assert [each["name"] for each in found] == ["acks=0", "acks=1", "acks=all"]
    for each in found:
        assert (each["acknowledged"], each["lost"], len(each["runs"])) == (600, 0, 2)
        assert each["mb_per_second"] == pytest.approx(each["records_per_second"] * 0.002, abs=1e-3)
        assert 0 < each["p50_ms"] <= each["p99_ms"] <= each["max_ms"]
        assert each["end_to_end"]["p50_ms"] > 0
        assert each["cpu_seconds_per_gb"] is None
    wait_for(lambda: name.encode() not in hw("topic", "list"), "the topic to be gone")


def test_without_a_cluster_it_brings_its_own_and_writes_a_report(scratch, tmp_path):
    report = tmp_path / "report.html"
    compared = "client.id=<script>alert(1)</script>,a&b"
    done = run(HIGHWATER, "bench", *BRIEF, "--compare", compared, "--report", report)

    assert "temporary cluster" in done.stdout
    assert list(scratch.iterdir()) == []
    page = Page(report.read_text())
    assert page.tags.count("svg") == 6
    assert "client.id=<script>alert(1)</script>" in page.text
    assert "client.id=a&b against client.id=<script>" in page.text
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}


def test_a_reader_after_the_run_counts_what_retention_took_and_checks_the_rest(tmp_path):
    """The records are few and large, so that several segments close even on a busy machine."""
    logs = {"segment.bytes": 1 << 20, "retention.bytes": 1 << 20}
    often = {"broker.log.retention.check.interval.ms": 5}
    load = ["--partitions", 1, "--rate", 20, "--record-size", "400KB", "--duration", "1s"]
    settings = repeat_flag("--set", logs | often)
    report = tmp_path / "report.html"
    [late] = variants("--reader", "after", *load, *settings, "--report", report)

    assert 0 < late["unchecked"] < late["acknowledged"] == 20
    assert (late["lost"], late["duplicated"], late["damaged"]) == (0, 0, 0)
    assert (late["reads_per_second"], late["end_to_end"]["p50_ms"]) == (None, None)
    text = Page(report.read_text()).text
    assert f"deleted {late['unchecked']} records" in text
    assert "end offset against the records acknowledged" in text
    assert "Until read" not in text


def test_two_clusters_share_a_plot_of_latency_against_load(cluster, site, tmp_path):
    site.start(*SMALL)
    other = tmp_path / "other"
    other.symlink_to(site.dir)  # Its own name has a comma.
    report = tmp_path / "report.html"
    compared = ["--compare", "rate=100,200", "--compare", f"dir={cluster.dir},{other}"]
    found = variants(*compared, "--partitions", 1, "--duration", "100ms", "--report", report)

    assert [each["acknowledged"] for each in found] == [10, 10, 20, 20]
    page = Page(report.read_text())
    assert "p99 against offered load" in page.text
    assert page.tags.count("circle") == 2 * len(found)
    assert Cluster(site.dir).log(1).count("topic bench is created") == 2


def test_transactions_codecs_and_compaction_are_read_back_too(cluster):
    settings = ["--set", "compression.type=zstd", "--set", "cleanup.policy=compact"]
    for each in variants("--dir", cluster.dir, *settings, "--compare", "transaction-size=0,7"):
        assert each["acknowledged"] > 0
        assert (each["lost"], each["unchecked"], each["damaged"], each["failed"]) == (0, 0, 0, 0)
        assert each["broker_memory_mb"] > 1


def test_acks_all_pays_for_two_round_trips_and_acks_1_for_one(cluster):
    load = ["--rate", 100, "--partitions", 1]
    one, every = variants("--dir", cluster.dir, *load, "--rtt", "30ms", "--compare", "acks=1,all")
    assert one["p50_ms"] >= 30
    assert every["p50_ms"] >= 60


def test_a_fault_strikes_in_each_run_and_is_healed(site):
    site.start()
    before = site.pids
    fault = ["--fault", "kill leader:bench/0", "--duration", "1s", "--repeat", 2]
    [result] = variants("--dir", site.dir, "--rate", 1000, *fault)

    assert (result["acknowledged"], result["lost"], result["duplicated"]) == (2000, 0, 0)
    assert site.pids != before
    assert None not in site.pids.values()


def test_it_refuses_what_the_cluster_cannot_do_and_spares_an_existing_topic(cluster, client, topic):
    def bench(*options):
        return highwater("bench", *BRIEF, *options)

    client.write(topic, b"precious")
    assert_refused(bench("--dir", cluster.dir, "--topic", topic), 1, topic, "--topic")
    read = run(HIGHWATER, "consume", topic, "--from-beginning", "--until-end", "--dir", cluster.dir)
    assert read.stdout == "precious\n"

    assert_refused(bench("--dir", cluster.dir, "--fault", "tickle 1"), 2, "tickle")
    assert_refused(bench("--dir", cluster.dir, "--replicas", 4), 2, "REPLICATION_FACTOR")
    assert_refused(bench("--dir", cluster.dir, "--set", "topic.colour=red"), 2, "colour")
    assert_refused(bench("--dir", cluster.dir, "--set", "broker.num.partitions=2"), 2, "temporary")
    assert_refused(bench("--dir", cluster.dir, "--set", "max.message.bytes=99"), 1, "TOO_LARGE")
    assert_refused(bench("--bootstrap-server", cluster.bootstrap, "--rtt", "1ms"), 2, "--rtt")
    assert_refused(bench("--dir", cluster.dir / "none"), 1, "no cluster")


def test_an_interrupt_leaves_nothing_behind(scratch):
    command = [HIGHWATER, "bench", "--rate", 100, "--duration", "10m"]
    with running(*command, stdin=subprocess.DEVNULL, process_group=0) as bench:
        wait_for(lambda: list(scratch.glob("*/cluster/node-1/data/bench-0/*.log")), "records")
        os.killpg(bench.pid, signal.SIGINT)
        output, error = bench.communicate(timeout=60)
    assert (bench.returncode, output) == (1, b"")
    assert b"interrupted" in error
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--compare", "acks"], "KEY=VALUE,VALUE"),
        (["--compare", "akcs=1,all"], "did you mean acks?"),
        (["--compare", "acks=1,2"], "acks"),
        (["--compare", "acks=1", "--compare", "acks=0"], "twice"),
        (["--compare", "flush.messages=1,often"], "flush.messages"),
        (["--compare", "acks=1,all", "--transaction-size", "5"], "idempotence"),
        (["--compare", "dir=a,b", "--dir", "c"], "leave out --dir"),
        (["--compare", "dir=a", "--compare", "bootstrap-server=b:1"], "exclude"),
        (["--reader", "never"], "during or after"),
        (["--reader", "after", "--transaction-size", "5"], "markers"),
        (["--record-size", "8"], "16B"),
        (["--record-size", "1GiB"], "--record-size"),
        (["--record-size", "2MiB"], "max.request.size"),
        (["--rate", "0"], "--rate"),
        (["--duration", "5"], "--duration"),
        (["--rtt=-1ms"], "--rtt"),
        (["--bootstrap-server", "nowhere"], "HOST:PORT"),
        (["--set", "broker.log.segment.bytes=big"], "log.segment.bytes"),
        (["--report", "/no/such/report.html"], "--report"),
    ],
)
def test_wrong_usage(options, cause, scratch):
    assert_refused(highwater("bench", *options), 2, cause)
    assert list(scratch.iterdir()) == []
