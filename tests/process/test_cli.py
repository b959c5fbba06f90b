"""The commands up, down, node and status, run as a user would run them."""

import contextlib
import http.client
import json
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from client import BROKER, Client
from harness import HIGHWATER, Cluster, Process, answers_ok, assert_stays, free_ports, run, wait_for

SMALL = ("--brokers", "1", "--combined")


def highwater(*words):
    return run(HIGHWATER, *words, check=False)


def assert_refused(done, status, *causes):
    assert done.returncode == status, done.stderr
    assert done.stdout == ""
    [line] = done.stderr.splitlines()
    for cause in causes:
        assert str(cause) in line


def port_of(address):
    return int(address.rsplit(":", 1)[1])


class Site:
    """A cluster's directory, and the commands that a test runs there."""

    def __init__(self, directory):
        self.dir = directory
        self.children = []

    def up(self, *options):
        return highwater("up", "--detach", "--dir", self.dir, *options)

    def start(self, *options):
        done = self.up("--port", "0", *options)
        assert done.returncode == 0, done.stderr
        return done

    def down(self):
        return run(HIGHWATER, "down", "--dir", self.dir)

    def status(self):
        return json.loads(run(HIGHWATER, "status", "--json", "--dir", self.dir).stdout)

    def launch(self, *words, **options):
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        command = [str(word) for word in (HIGHWATER, *words)]
        self.children.append(subprocess.Popen(command, process_group=0, **defaults | options))
        return self.children[-1]

    def foreground(self, *options):
        supervisor = self.launch("up", "--dir", self.dir, "--port", "0", *options)
        assert supervisor.stdout.readline() == "Highwater is ready.\n"
        return supervisor

    def start_by_hand(self, node_id):
        node = self.nodes[node_id]
        child = self.launch("node", node["properties"])
        wait_for(lambda: answers_ok(node["http"], "/health"), f"node {node_id} to run")
        return child

    def kill(self, node_id):
        process = Process(self.pids[node_id])
        process.signal(signal.SIGKILL)
        assert process.has_ended(within=30)

    @property
    def description(self):
        return json.loads((self.dir / "cluster.json").read_text())

    @property
    def nodes(self):
        return {node["id"]: node for node in self.description["nodes"]}

    @property
    def pids(self):
        return {node_id: node["pid"] for node_id, node in self.nodes.items()}

    @property
    def client(self):
        return Client(Cluster(self.dir).live_brokers)

    def setting(self, key, broker=1):
        return self.client.settings(str(broker), BROKER, broker)[key].value

    def family(self):
        """The supervisor, each of its children, and the nodes that others started."""
        supervisor = self.description["supervisor_pid"]
        pids = {supervisor, *self.pids.values()}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if int(stat.read_text().rsplit(")", 1)[1].split()[1]) == supervisor:
                    pids.add(int(stat.parent.name))
        processes = []
        for pid in pids - {None}:
            with contextlib.suppress(ProcessLookupError):
                processes.append(Process(pid))
        return processes

    def close(self):
        highwater("down", "--dir", self.dir)
        for child in self.children:
            child.kill()
            child.communicate()


@pytest.fixture
def new_site(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(contextlib.closing(Site(tmp_path / name)))


@pytest.fixture
def site(new_site):
    return new_site("a 'folder', with spaces é")


def survivors(processes, within=0):
    return [process.pid for process in processes if not process.has_ended(within)]


# Usage


def test_version_and_help():
    assert re.fullmatch(r"highwater \d+\.\d+\.\d+\n", run(HIGHWATER, "--version").stdout)
    assert "--brokers" in run(HIGHWATER, "up", "--help").stdout
    bare = highwater()
    assert bare.returncode == 2
    assert "status" in bare.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["upp"], "upp"),
        (["node"], "file"),
        (["node", "/no/such.properties"], "/no/such.properties"),
        (["node", "/dev/zero"], "larger than 1 MiB"),
        (["status", "--", "true"], "takes no command"),
        (["down", "--dir", ""], "--dir"),
    ],
)
def test_wrong_usage(words, cause):
    assert_refused(highwater(*words), 2, cause)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--bogus"], "--bogus"),
        (["--brokers", "0"], "--brokers"),
        (["--brokers", "three"], "--brokers"),
        (["--controllers", "3", "--combined"], "exclude each other"),
        (["--port", "65535"], "no room"),
        (["--profile", "fast"], "expected kafka"),
        (["--set", "flush.ms"], "KEY=VALUE"),
        (["--set", "min.insync.replica=1"], "did you mean min.insync.replicas?"),
        (["--set", "log.segment.bytes=big"], "log.segment.bytes: expected an integer"),
        (["--set", "node.id=7"], "node.id"),
        (["--", "true"], "--detach"),
        (["--"], "a command must follow"),
    ],
)
def test_up_refuses_a_wrong_request_before_it_creates_anything(site, options, cause):
    assert_refused(site.up("--port", "0", *options), 2, cause)
    assert not site.dir.exists()


def test_status_and_down_say_when_there_is_no_cluster(site):
    for command in ("status", "down"):
        assert_refused(highwater(command, "--dir", site.dir), 1, "no cluster", site.dir)
    assert not site.dir.exists()
    site.start(*SMALL)
    site.down()
    assert_refused(highwater("status", "--json", "--dir", site.dir), 1, "not running")
    assert "was not running" in site.down().stdout


def test_the_directory_comes_from_the_flag_then_the_variable_then_the_default(
    new_site, tmp_path, monkeypatch
):
    site = new_site("highwater-data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HIGHWATER_DIR", raising=False)
    run(HIGHWATER, "up", "--detach", "--port", "0", *SMALL)
    assert site.nodes[1]["log_dir"] == str(site.dir / "node-1/data")
    monkeypatch.setenv("HIGHWATER_DIR", "elsewhere")
    assert_refused(highwater("status"), 1, tmp_path / "elsewhere")
    assert highwater("status", "--dir", "./highwater-data/").returncode == 0


# Shape, ports and settings


def test_a_default_cluster_is_ready_when_up_returns(site):
    printed = json.loads(site.start("--json", "--no-audit").stdout)
    nodes = site.nodes
    assert all(answers_ok(node["http"], "/ready") for node in nodes.values())
    assert site.client.try_create_topic("orders", replicas=3).error == 0

    assert printed == site.description
    assert list(nodes) == [1, 2, 3, 101, 102, 103]
    assert [node["roles"] for node in nodes.values()] == [["broker"]] * 3 + [["controller"]] * 3
    assert len(set(site.pids.values())) == 6
    port = port_of(nodes[1]["kafka"])
    assert printed["bootstrap"] == ",".join(f"127.0.0.1:{port + i}" for i in range(3))
    assert printed["control"] == f"http://127.0.0.1:{port - 12}"
    assert nodes[1] == {
        "id": 1,
        "roles": ["broker"],
        "pid": site.pids[1],
        "kafka": f"127.0.0.1:{port}",
        "http": f"127.0.0.1:{port + 200}",
        "properties": str(site.dir / "node-1/node.properties"),
        "log_dir": str(site.dir / "node-1/data"),
    }
    assert nodes[101]["kafka"] is None


def test_the_default_port_is_9092(site):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # If something else has the port, that does as well.
            stack.enter_context(socket.create_server(("127.0.0.1", 9092)))
        assert_refused(site.up(), 1, "127.0.0.1:9092")


def test_combined_gives_the_first_three_brokers_both_roles(site):
    site.start("--brokers", "4", "--combined")
    roles = {node_id: node["roles"] for node_id, node in site.nodes.items()}
    both = ["broker", "controller"]
    assert roles == {1: both, 2: both, 3: both, 4: ["broker"]}


@pytest.mark.parametrize("brokers", [1, 2])
def test_replication_defaults_are_capped_at_the_number_of_brokers(site, brokers):
    site.start("--brokers", brokers, "--controllers", "1")
    assert list(site.nodes) == [*range(1, brokers + 1), 101]
    assert site.setting("default.replication.factor") == str(brokers)
    assert site.setting("min.insync.replicas") == str(brokers)


def test_the_kafka_profile_yields_to_set(site):
    site.start(*SMALL, "--profile", "kafka", "--set", "replica.lag.time.max.ms=1234")
    site.down()
    site.start("--profile", "kafka")
    assert site.setting("broker.session.timeout.ms") == "9000"
    assert site.setting("broker.heartbeat.interval.ms") == "2000"
    assert site.setting("leader.lease.enable") == "false"
    assert site.setting("broker.fence.on.refused.connection") == "false"
    assert site.setting("replica.lag.time.max.ms") == "1234"


def test_a_setting_without_effect_is_warned_of_once(site):
    done = site.start("--brokers", "2", "--combined", "--set", "num.io.threads=8")
    assert done.stderr == "warning: num.io.threads has no effect in Highwater\n"


def test_a_directory_keeps_its_data_shape_ports_and_settings(site):
    site.start(*SMALL, "--set", "num.partitions=5", "--set", "retention.ms=1000000")
    bootstrap = site.description["bootstrap"]
    assert site.client.try_create_topic("orders", replicas=1).error == 0
    site.client.await_serving("orders")
    site.client.write("orders", b"first")
    site.down()
    with Path(site.nodes[1]["properties"]).open("a") as file:
        file.write("delete.topic.enable=false\n")

    assert_refused(site.up("--brokers", "2"), 2, "--brokers 1 --combined")
    assert_refused(site.up("--controllers", "1"), 2, "--brokers 1 --combined")
    assert_refused(site.up("--set", "num.partitions=0"), 2, "num.partitions")
    site.start(*SMALL, "--set", "log.retention.hours=2")
    site.down()

    assert site.up().returncode == 0
    assert site.description["bootstrap"] == bootstrap
    assert site.setting("num.partitions") == "5"
    assert site.setting("log.retention.ms") == "7200000"
    assert site.setting("delete.topic.enable") == "false"
    site.client.await_serving("orders")
    assert site.client.read("orders") == [b"first"]


def test_a_stopped_cluster_can_move_to_another_path_and_other_ports(site, new_site):
    other = new_site("other")
    site.start(*SMALL)
    other.start(*SMALL)
    port = port_of(other.nodes[1]["kafka"])
    assert_refused(site.up("--port", port), 2, "is running")
    assert site.client.try_create_topic("orders", replicas=1).error == 0
    site.down()
    other.down()
    shutil.rmtree(other.dir)
    site.dir.rename(other.dir)

    assert other.up("--port", port).returncode == 0
    assert other.description["bootstrap"] == f"127.0.0.1:{port}"
    assert other.client.await_serving("orders") == 1
    assert not site.dir.exists()


def test_a_newer_directory_is_refused_by_name(site):
    site.dir.mkdir()
    (site.dir / "layout.properties").write_text("format=2\n")
    assert_refused(site.up(), 1, "format 2 is newer")


def test_clusters_that_start_at_once_get_their_own_ports_outside_the_ephemeral_range(new_site):
    sites = [new_site(f"cluster-{number}") for number in range(4)]
    ups = [s.launch("up", "--detach", "--port", "0", "--dir", s.dir, *SMALL) for s in sites]
    assert [up.wait(timeout=60) for up in ups] == [0] * 4
    ports = {port_of(s.nodes[1][kind]) for s in sites for kind in ("kafka", "http")}
    assert len(ports) == 8
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    if low > 20_000:
        assert [port for port in ports if low <= port <= high] == []


def test_two_ups_at_once_make_one_cluster(site):
    words = ("up", "--detach", "--json", "--port", "0", "--dir", site.dir, *SMALL)
    ups = [site.launch(*words) for _ in range(2)]
    assert [json.loads(up.communicate(timeout=60)[0]) for up in ups] == [site.description] * 2


@pytest.mark.parametrize("distance", [0, -12, 150, 200])
def test_a_taken_port_is_named_and_leaves_nothing_behind(site, new_site, distance):
    site.start(*SMALL)
    port = port_of(site.nodes[1]["kafka"])
    site.down()
    fresh = new_site("fresh")
    with socket.create_server(("127.0.0.1", port + distance)):
        assert_refused(site.up(), 1, f"127.0.0.1:{port + distance}", "in use")
        assert_refused(fresh.up("--port", port, *SMALL), 1, f"127.0.0.1:{port + distance}")
    assert_refused(highwater("status", "--dir", site.dir), 1, "not running")
    assert not fresh.dir.exists()


def test_a_node_that_cannot_start_fails_up_with_its_reason(site):
    site.start("--brokers", "2", "--controllers", "1")
    site.down()
    data = Path(site.nodes[2]["log_dir"])
    shutil.rmtree(data)
    data.touch()
    assert_refused(site.up(), 1, "node 2 cannot start", data)
    assert set(site.pids.values()) == {None}
    assert not any(answers_ok(node["http"], "/health") for node in site.nodes.values())


# Deaths and restarts


def test_a_dead_node_stays_down_until_up_starts_it(site):
    site.start()
    before = site.pids
    site.kill(2)
    wait_for(lambda: site.pids[2] is None, "cluster.json to show the death")
    assert_stays(lambda: site.pids[2] is None, "node 2 is down", 0.5)

    done = highwater("up", "--dir", site.dir, "--json")  # It returns even without --detach.
    assert json.loads(done.stdout) == site.description
    assert site.pids == before | {2: site.pids[2]}
    assert site.pids[2] not in (None, before[2])
    assert answers_ok(site.nodes[2]["http"], "/ready")


def test_up_on_a_running_cluster_is_not_held_up_by_a_paused_node(site):
    site.start()
    Process(site.pids[3]).signal(signal.SIGSTOP)
    site.kill(2)
    site.start()
    assert answers_ok(site.nodes[2]["http"], "/ready")


def test_a_restart_that_fails_leaves_the_rest_running(site):
    site.start("--brokers", "2", "--controllers", "1")
    site.kill(2)
    with socket.create_server(("127.0.0.1", port_of(site.nodes[2]["kafka"]))):
        assert_refused(site.up(), 1, "node 2 cannot start", site.nodes[2]["kafka"])
    assert answers_ok(site.nodes[1]["http"], "/ready")


@pytest.mark.parametrize("victims", ["nodes", "supervisor", "everything"])
def test_up_works_straight_after_sigkill(site, victims):
    site.start()
    site.client.create_topic("orders")
    site.client.write("orders", b"kept")
    before = site.pids
    pids = {"nodes": before.values(), "supervisor": [site.description["supervisor_pid"]]}
    for process in site.family():
        if victims == "everything" or process.pid in pids[victims]:
            process.signal(signal.SIGKILL)

    site.start()
    assert set(site.pids.values()).isdisjoint({None, *before.values()})
    site.client.await_serving("orders", isr=[1, 2, 3])
    assert site.client.read("orders") == [b"kept"]


@pytest.mark.parametrize("ending", ["down", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_no_process_outlives_the_cluster(site, ending):
    supervisor = site.foreground()
    site.kill(1)
    by_hand = site.start_by_hand(1)
    assert site.pids[1] == by_hand.pid
    for node_id in (1, 2, 101):
        Process(site.pids[node_id]).signal(signal.SIGSTOP)
    family = site.family()
    assert len(family) == 8  # With the supervisor and its watchdog.

    if ending == "down":
        site.down()
        assert survivors(family) == []
    else:
        os.killpg(supervisor.pid, signal.Signals[ending])  # As a terminal does.
    assert supervisor.wait(timeout=60) == (-signal.SIGKILL if ending == "SIGKILL" else 0)
    assert survivors(family, within=30 if ending == "SIGKILL" else 0) == []
    assert set(site.pids.values()) == {None}
    assert site.description["supervisor_pid"] is None


def test_down_stops_brokers_before_controllers(site):
    site.start("--brokers", "1", "--controllers", "1")
    site.kill(1)
    site.kill(101)
    controller = site.start_by_hand(101)
    broker = site.start_by_hand(1)
    wait_for(lambda: answers_ok(site.nodes[1]["http"], "/ready"), "the broker to be ready")
    down = site.launch("down", "--dir", site.dir)
    assert controller.wait(timeout=60) == 0
    assert broker.poll() == 0
    assert down.wait(timeout=60) == 0


def test_down_signals_nothing_that_cluster_json_merely_names(site):
    site.start(*SMALL)
    site.down()
    site.children.append(bystander := subprocess.Popen(["sleep", "60"]))
    stale = site.description | {"supervisor_pid": bystander.pid}
    stale["nodes"][0]["pid"] = bystander.pid
    (site.dir / "cluster.json").write_text(json.dumps(stale))
    site.down()
    assert bystander.poll() is None
    assert site.pids == {1: None}


def test_nodes_started_by_hand_need_no_supervisor_and_are_adopted_by_one(site):
    site.start(*SMALL)
    site.down()
    first = site.start_by_hand(1)
    assert site.pids == {1: first.pid}
    assert_refused(highwater("node", site.nodes[1]["properties"]), 1, "locked", first.pid)
    site.down()
    assert first.poll() == 0

    second = site.start_by_hand(1)
    site.start()
    assert site.pids == {1: second.pid}
    Process(site.description["supervisor_pid"]).signal(signal.SIGKILL)
    assert second.wait(timeout=30) == -signal.SIGKILL


def test_deleting_the_directory_stops_the_cluster(site):
    site.start(*SMALL)
    family = site.family()
    (site.dir / "cluster.lock").unlink()
    assert survivors(family, within=30) == []


# Commands after --


def test_a_command_gets_the_cluster_and_gives_its_status(site):
    script = """echo "$KAFKA_BOOTSTRAP_SERVERS|$SPRING_KAFKA_BOOTSTRAP_SERVERS|$HIGHWATER_DIR|$1"
                "$0" status >/dev/null && cat && exit 7"""
    words = ("up", "--dir", site.dir, "--port", "0", *SMALL, "--", "sh", "-c", script, HIGHWATER)
    done = run(HIGHWATER, *words, "--json $x", check=False, stdin="typed\n")
    bootstrap = site.description["bootstrap"]
    assert done.stdout == f"{bootstrap}|{bootstrap}|{site.dir}|--json $x\ntyped\n"
    assert done.returncode == 7
    assert site.pids == {1: None}
    assert not answers_ok(site.nodes[1]["http"], "/health")


def test_with_json_a_commands_output_goes_to_standard_error(site):
    done = run(HIGHWATER, "up", "--dir", site.dir, "--port", 0, *SMALL, "--json", "--", "echo", "x")
    assert json.loads(done.stdout)["bootstrap"] == site.description["bootstrap"]
    assert done.stderr == "x\n"


def test_a_missing_command_gives_127(site):
    done = highwater("up", "--dir", site.dir, "--port", "0", *SMALL, "--", "/no/such/program")
    assert done.returncode == 127
    assert "/no/such/program" in done.stderr.splitlines()[-1]
    assert site.pids == {1: None}


def test_a_command_leaves_a_cluster_running_that_it_did_not_start(site):
    site.start(*SMALL)
    before = site.description
    done = run(HIGHWATER, "up", "--dir", site.dir, "--", "printenv", "KAFKA_BOOTSTRAP_SERVERS")
    assert done.stdout == before["bootstrap"] + "\n"
    assert site.description == before


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_command_and_its_children_end_with_the_supervisor(site, ending):
    command = ("sh", "-c", "sleep 60 & echo $$ $!; wait")
    supervisor = site.launch("up", "--dir", site.dir, "--port", "0", *SMALL, "--", *command)
    started = [Process(int(pid)) for pid in supervisor.stdout.readline().split()]
    assert len(started) == 2
    family = site.family()
    supervisor.send_signal(ending)
    assert supervisor.wait(timeout=60) == (-ending if ending == signal.SIGKILL else 128 + ending)
    assert survivors(started + family, within=30) == []


def test_a_command_reads_the_terminal_and_gets_its_ctrl_c(site):
    keyboard, terminal = pty.openpty()
    script = "import time; print('got', input(), flush=True); time.sleep(60)"
    up = [HIGHWATER, "up", "--dir", site.dir, "--port", "0", *SMALL]
    words = ["setsid", "--ctty", *up, "--", sys.executable, "-c", script]
    with open(keyboard, "r+b", buffering=0) as keys, open(terminal) as screen:
        supervisor = subprocess.Popen(words, stdin=screen, stdout=subprocess.PIPE, text=True)
        site.children.append(supervisor)
        keys.write(b"hello\n")
        assert select.select([supervisor.stdout], [], [], 60)[0]
        assert supervisor.stdout.readline() == "got hello\n"
        family = site.family()
        keys.write(b"\x03")
        assert supervisor.wait(timeout=60) == 128 + signal.SIGINT
    assert survivors(family) == []


# A node by itself


def test_a_node_runs_from_a_file_as_an_editor_saved_it(site, tmp_path):
    kafka, peer, health = free_ports(3)
    file = tmp_path / "server.properties"
    lines = [
        "\ufeff# One node with both roles.",
        "node.id = 7 ",
        "process.roles: broker, \\",
        "    controller",
        "",
        f"listeners=PLAINTEXT://:{kafka},CONTROLLER://:{peer}",
        f"controller.quorum.voters=7@127.0.0.1:{peer}",
        f"log.dirs={tmp_path}/some data",
        "num.io.threads=8",
        "num.partitions=many",
    ]
    file.write_bytes("\r\n".join(lines).encode())
    assert_refused(highwater("node", file), 2, f"{file}:10: num.partitions", '"many"')
    assert not (tmp_path / "some data").exists()

    options = ("--set", "num.partitions=4", "--set", f"http.listener=:{health}")
    node = site.launch("node", file, *options, stderr=subprocess.PIPE)
    wait_for(lambda: answers_ok(f"127.0.0.1:{health}", "/ready"), "the node to be ready")
    client = Client(lambda: {7: f"127.0.0.1:{kafka}"})
    assert client.settings("7", BROKER)["num.partitions"].value == "4"
    second = highwater("node", file, *options)
    assert second.returncode == 1
    assert "is locked" in second.stderr

    node.terminate()
    assert f"{file}:9: num.io.threads has no effect" in node.communicate(timeout=60)[1]
    assert node.returncode == 0


# Status and the control address


def test_status_shows_each_replica_and_survives_paused_and_dead_nodes(site):
    site.start()
    site.client.create_topic("orders")
    site.client.write("orders", b"a", b"b")
    described = site.client.partition("orders")
    status = site.status()
    assert status["controller"] in (101, 102, 103)
    assert {node["id"]: node["state"] for node in status["nodes"]} == dict.fromkeys(
        site.nodes, "ready"
    )
    [partition] = status["partitions"]
    assert partition | {"isr": sorted(partition["isr"])} == {
        "topic": "orders",
        "partition": 0,
        "leader": described.leader,
        "leader_epoch": 0,
        "replicas": described.replicas,
        "isr": [1, 2, 3],
        "elr": [],
        "high_watermark": 2,
        "log_end": {"1": 2, "2": 2, "3": 2},
    }
    table = run(HIGHWATER, "status", "--dir", site.dir).stdout
    assert f"Active controller: {status['controller']}\n" in table
    assert re.search(rf"^orders/0 +{described.leader} +0 .* 2 +\d:2,\d:2,\d:2$", table, re.M)

    paused, dead = (node_id for node_id in (1, 2, 3) if node_id != described.leader)
    Process(site.pids[paused]).signal(signal.SIGSTOP)
    site.kill(dead)
    site.kill(status["controller"])
    wait_for(lambda: site.status()["controller"] not in (-1, status["controller"]), "an election")
    later = site.status()
    states = {node["id"]: node["state"] for node in later["nodes"]}
    assert (states[paused], states[dead]) == ("paused", "down")
    ends = {str(described.leader): 2, str(paused): None, str(dead): None}
    assert later["partitions"][0]["log_end"] == ends


def test_the_control_address_serves_only_its_own_site(site):
    site.start(*SMALL)
    port = port_of(site.description["control"])

    def get(path, **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
            link.request("GET", path, headers=headers)
            response = link.getresponse()
            return response.status, response.read()

    assert json.loads(get("/v1/status")[1]) == site.status()
    assert get("/health")[0] == 200
    assert get("/health", Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    assert get("/missing")[0] == 404
    assert get("/v1/status", Host=f"example.test:{port}")[0] == 403
    assert get("/v1/status", Origin="http://example.test")[0] == 403
    assert get("/v1/status", Origin="null")[0] == 403
