"""`highwater chaos` with faults at given times, on the program's own clients and kcat."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from breakable import harm
from chaos_runs import chaos, descendants
from commands import running
from harness import HIGHWATER, Process, run, wait_for
from sites import assert_refused, survivors

LOAD = f"""for n in $(seq 150); do echo "$n:$n"; sleep 0.02; done |
    {HIGHWATER} produce orders --key-separator : --set linger.ms=0"""
# It prints each record and then commits, so a crash in between repeats that record.
PRINTER = (
    f'exec {HIGHWATER} consume orders --group g --from-beginning >> "done-$HIGHWATER_INSTANCE"'
)
UNCHECKED = ["--allow", "not_checked"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def with_printer(*options):
    files = ["--collect", "cat done-* > all; rm done-*", "--id", "key", "--processed", "orders:all"]
    return chaos(
        "--topic", "orders:2", "--load", LOAD, "--duration", "3s", *files, *options, app=PRINTER
    )


def words_of(report):
    return [fault["fault"] for fault in report["faults"]]


def test_a_sound_application_passes_and_its_plan_can_be_run_again():
    report = with_printer(
        "--seed", 1, "--faults", "kill,drop-reply", "--instances", 2, "--allow", "processed_twice"
    )
    assert (report["verdict"], report["acknowledged"], report["lost"]) == ("ok", 150, 0)
    assert {words.split()[0] for words in words_of(report)} == {"delay", "kill", "drop-reply"}
    assert os.listdir(report["directory"]) == ["plan.txt"]

    again = with_printer("--plan", report["plan"])
    assert words_of(again) == words_of(report)


def test_a_crash_before_a_commit_repeats_an_effect():
    report = with_printer("--faults", "none", "--crash-app-at", "before:OffsetCommit")
    assert (report["verdict"], list(harm(report))) == ("failed", ["processed_twice"])
    assert report["findings"][0]["fault"].startswith("crash-app before:OffsetCommit")


def test_a_paused_instance_wakes_as_a_zombie():
    Path("plan").write_bytes(
        b"\xef\xbb\xbf# Mine\r\n\r\n 0s\tPause-App before:OffsetCommit --after 4 --by 2s \r\n"
    )
    report = with_printer("--plan", "plan", "--instances", 2)
    assert report["faults"][0]["requests_affected"] == 1
    assert list(harm(report)) == ["processed_twice"]


def test_the_load_is_never_crashed():
    report = chaos(
        "--load",
        LOAD.replace("150", "30"),
        "--duration",
        "1s",
        "--faults",
        "none",
        "--crash-app-at",
        "after:Produce",
        app="echo x | kcat -P -b $KAFKA_BOOTSTRAP_SERVERS -t other; sleep 3",
    )
    assert (report["acknowledged"], report["failures"]) == (31, [])


def test_an_application_that_ends_before_any_fault_is_inconclusive():
    Path("plan").write_text("20s kill 1\n")
    report = chaos(
        "--plan", "plan", *UNCHECKED, app=f"echo noise; echo x | {HIGHWATER} produce orders"
    )
    assert (report["verdict"], report["acknowledged"]) == ("inconclusive", 1)
    assert report["doubts"] == ["no fault touched live traffic"]


@pytest.mark.slow
def test_an_application_that_never_connects_is_inconclusive():
    options = ["--duration", "1s", "--faults", "drop-reply", "--drain", "5s"]
    report = chaos("--load", LOAD, *options, app="sleep 600")
    assert report["doubts"][0].startswith("the application has not connected to a broker")


def test_the_lines_of_a_plan_that_its_duration_leaves_out_are_named():
    Path("plan").write_text("0s drop-reply Produce --count 1\n1h kill 1\n2h kill 2\n")
    report = with_printer("--plan", "plan")
    assert len(report["faults"]) == 1
    assert "the last 2 of the faults in plan, which come after --duration 3s" in report["notes"]


def test_a_plan_can_strike_a_service_at_its_write():
    Path("plan").write_text("500ms kill-app app --write 2\n1500ms stop-app app\n")
    report = with_printer("--plan", "plan", "--allow", "processed_twice")
    assert words_of(report) == ["kill-app app --write 2", "stop-app app"]
    assert report["verdict"] == "ok"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["isolate", "pause"])
def test_with_kafkas_timeouts_a_leader_is_still_deposed(fault):
    options = ["--profile", "kafka", "--faults", fault, "--duration", "1s", "--dir", "cluster"]
    chaos(*options, "--topic", "orders", app=LOAD + "; sleep 600")
    assert any("fenced" in log.read_text() for log in Path("cluster").glob("*/node.log"))


def test_a_reader_without_a_group_is_crashed_at_a_fetch():
    app = "echo >> lives; exec kcat -C -q -b $KAFKA_BOOTSTRAP_SERVERS -t orders"
    chaos(
        "--topic",
        "orders",
        "--load",
        LOAD,
        "--duration",
        "2s",
        "--faults",
        "none",
        "--crash-app",
        app=app,
    )
    assert len(Path("lives").read_text()) > 1


def test_work_that_is_left_is_inconclusive():
    reader = f"{HIGHWATER} consume orders --group g --from-beginning --until-end"
    writer = f"echo x | {HIGHWATER} produce orders"
    app = f"{writer}; sleep 1; {reader}; {writer}"
    report = chaos("--faults", "drop-reply OffsetCommit --count 1", *UNCHECKED, app=app)
    assert report["verdict"] == "inconclusive"
    assert report["doubts"] == ['1 record of "orders" is still to be processed and committed']


@pytest.mark.parametrize(
    ("options", "app", "failure"),
    [
        ([], "exit 7", "instance 0 of the application ended with status 7"),
        (["--load", "exit 5"], "true", "--load ended with status 5"),
        (["--collect", "exit 4"], "true", "--collect ended with status 4"),
        (["--id", "key", "--sent", "orders:absent"], "true", "cannot read absent"),
    ],
)
def test_a_failing_command_fails_the_run(options, app, failure):
    report = chaos(*options, app=app)
    assert report["verdict"] == "failed"
    assert report["failures"][0].startswith(failure)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--faults", "explode"], "rebalance"),
        (["--faults", "kill 9"], "the nodes are"),
        (["--crash-app-at", "during:Produce"], "before:API"),
        (["--plan", "plan"], "plan:2"),
        (["--topic", "a/b"], "--topic"),
        (["--no-audit"], "audit"),
        (["--without-trial", "crsh"], "cold-start"),
        (["--faults", "kill", "--shrink"], "--shrink"),
        (["--faults", "kill-app nobody"], "the services are: app"),
        (["--service", "./ship --fast"], "NAME=COMMAND"),
        (["--service", "load=true"], "choose another"),
        (["--service", "ship=true", "--kill", "shpi=true", "--kill", "shpi=true"], "--kill"),
        (["--feed", "a/b"], "--feed"),
        (["--crash-app", "--no-crash-app"], "excludes"),
    ],
)
def test_wrong_usage(options, cause):
    Path("plan").write_text("1s kill 1\n2s explode 1\n")
    done = run(HIGHWATER, "chaos", "--duration", "1s", *options, "--", "sleep", "60", check=False)
    done.stderr = done.stderr.splitlines(keepends=True)[-1]
    assert_refused(done, 2, cause)
    assert os.listdir() == ["plan"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["alone", "with its group"])
def test_no_process_outlives_it(number, send):
    stubborn = (
        'trap "" TERM INT HUP; (setsid sleep 600 &); touch "up-$HIGHWATER_INSTANCE"; sleep 600'
    )
    options = [
        "--instances",
        2,
        "--load",
        "touch up-load; sleep 600",
        "--faults",
        "pause 3 --for 1m",
    ]
    app = [
        "sh",
        "-c",
        f"echo x | {HIGHWATER} produce t; kcat -C -b $KAFKA_BOOTSTRAP_SERVERS -t t & {stubborn}",
    ]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "process_group": 0}
    with running(
        HIGHWATER, "chaos", "--dir", "cluster", *options, "--", *app, **streams
    ) as process:
        wait_for(lambda: len(list(Path().glob("up-*"))) == 3, "all commands to run")
        wait_for(lambda: "pause" in Path("cluster/plan.txt").read_text(), "a paused node")
        family = [Process(pid) for pid in descendants(process.pid)]
        assert len(family) >= 18
        send(process.pid, number)
        assert process.wait(30) == (130 if number == signal.SIGINT else -number)
    assert survivors(family, within=10) == []
