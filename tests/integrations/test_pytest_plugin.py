"""The plugin from its sources, with the program of this build. Each test runs files of cases/."""

import re
import sys
from pathlib import Path

import pytest

from harness import HIGHWATER, ROOT
from projects import outcomes, replay_in
from sites import survivors

PYTEST = (sys.executable, "-m", "pytest", "-p", "highwater_kafka.pytest_plugin", "--strict-markers")


@pytest.fixture(autouse=True)
def _from_sources(project):
    project.environment["PYTHONPATH"] = str(ROOT / "integrations/python")
    project.environment["HIGHWATER_PROGRAM"] = str(HIGHWATER)


def results(project, case, status, **variables):
    project.add(case)
    project.run(*PYTEST, "--junitxml=results.xml", status=status, variables=variables)
    return outcomes(project.dir / "results.xml")


def statuses(found):
    return {name: outcome.status for name, outcome in found.items()}


def test_what_each_outcome_shows_and_keeps(project):
    found = results(project, "outcomes.py", 1)
    assert statuses(found) == {
        "test_options": "passed",
        "test_duplicated": "failure",
        "test_inconclusive": "failure",
        "test_fails_before_any_audit": "failure",
        "test_expected_to_fail": "skipped",
        "test_wrong_setting": "error",
    }
    for name, verdict in [
        ("test_duplicated", "failed"),
        ("test_inconclusive", "inconclusive"),
        ("test_fails_before_any_audit", "ok"),
    ]:
        assert found[name].text.count(f"Verdict: {verdict}") == 1
        assert "<html" in replay_in(found[name].text)
    assert "the verdict is inconclusive, not ok" in found["test_inconclusive"].text
    assert "order-1" in found["test_duplicated"].text
    assert "did you mean min.insync.replicas" in found["test_wrong_setting"].text
    assert len(project.clusters_left()) == 3


def test_nothing_outlives_a_killed_pytest(project):
    project.add("hanging.py")
    with project.running(*PYTEST) as runner:
        family = project.await_family(runner)
    assert len(family) > 16  # Two clusters, and the service.
    assert survivors(family, within=30) == []


def test_a_missing_program(project):
    [outcome] = results(project, "first.py", 1, HIGHWATER_PROGRAM="/no/highwater").values()
    assert (outcome.status, project.clusters_left()) == ("error", [])
    assert "the program /no/highwater is missing" in outcome.text


@pytest.mark.slow
def test_a_program_for_another_machine(project, tmp_path):
    foreign = tmp_path / "highwater"
    foreign.write_bytes(b"\x7fELF" + bytes(100))
    foreign.chmod(0o700)
    [outcome] = results(project, "first.py", 1, HIGHWATER_PROGRAM=foreign).values()
    assert f"cannot run {foreign}: Exec format error" in outcome.text


@pytest.mark.slow
def test_another_operating_system(project):
    script = "import sys, highwater_kafka; sys.platform = 'darwin'; highwater_kafka.Cluster()"
    assert "only on Linux, and this is darwin" in project.run(
        sys.executable, "-c", script, status=1
    )
    assert project.clusters_left() == []


@pytest.mark.slow
def test_a_node_that_does_not_start(project):
    """Only the nodes use gRPC, which this makes abort."""
    [outcome] = results(project, "first.py", 1, GRPC_POLL_STRATEGY="no-such").values()
    assert re.search(
        r"node \d+ ended as it started, and its log ends with: .*no-such", outcome.text
    )
    assert project.clusters_left() == []


@pytest.mark.slow
def test_only_the_expected_verdict_of_chaos_passes(project):
    found = results(project, "chaos.py", 1)
    assert statuses(found) == {
        "test_sound": "passed",
        "test_known_bug": "passed",
        "test_bug": "failure",
        "test_no_such_service": "failure",
        "test_a_crash_is_not_the_known_bug": "failure",
        "test_unchecked": "failure",
    }
    crash = found["test_a_crash_is_not_the_known_bug"].text
    assert re.search(r"with no finding.*ended with status 7", crash, re.DOTALL)
    assert 'cannot run "./no-such-service"' in found["test_no_such_service"].text
    assert "Verdict" not in found["test_no_such_service"].text
    assert "the verdict is failed, not ok" in found["test_bug"].text
    assert "auto.offset.reset" in found["test_bug"].text
    assert "the verdict is inconclusive, not ok" in found["test_unchecked"].text
    assert "Chaos run" in replay_in(found["test_bug"].text)
    assert len(project.clusters_left()) == 4


@pytest.mark.slow
def test_security_and_clusters_of_other_fixtures(project):
    found = results(project, "scopes.py", 1)
    assert statuses(found) == {
        "test_fails_on_a_shared_cluster": "failure",
        "test_fails_with_mocks": "failure",
        "test_settings_as_text": "error",
        "test_the_advertised_host_is_only_for_services": "passed",
        "test_fails_in_its_teardown": "error",
        **{f"test_security[{name}]": "passed" for name in ("ssl", "sasl_plaintext", "sasl_ssl")},
    }
    assert "settings are a dict" in found["test_settings_as_text"].text
    assert "There is no audit" in found["test_fails_with_mocks"].text
    for name in ("test_fails_on_a_shared_cluster", "test_fails_in_its_teardown"):
        assert "<html" in replay_in(found[name].text)
        [folder] = re.findall(r"are kept in (.*)", found[name].text)
        assert Path(folder, "cluster/node-1/node.log").exists()
