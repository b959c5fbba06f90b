"""Nodes start from settings as people bring them."""

import contextlib
import os
import socket
import subprocess

import pytest

from client import BROKER, Client
from harness import HIGHWATER, answers_ok, free_ports, run, wait_for
from sites import SMALL, assert_refused, highwater

ONE_MACHINE = "offsets.topic.replication.factor=1\nnum.io.threads=8\n"
STRAYS = {"KAFKA_HOME": "/opt", "KAFKA_HEAP_OPTS": "-Xmx1G", "KAFKA_PORT": "tcp://10.0.0.1:9092"}

# Each is the files of one cluster, with the broker last.
KAFKA_SHAPES = {
    "zookeeper": [
        "broker.id=5\nlisteners=PLAINTEXT://:{kafka}\nzookeeper.connect=localhost:{quorum}"
    ],
    "voters": [
        "node.id=1\nprocess.roles=broker,controller\ncontroller.quorum.voters=1@localhost:{quorum}\n"
        "listeners=PLAINTEXT://:{kafka},CONTROLLER://:{quorum}\n"
        "advertised.listeners=PLAINTEXT://localhost:{kafka}"
    ],
    "bootstrap servers": [
        "node.id=5\nprocess.roles=controller\nlisteners=CONTROLLER://:{quorum}\n"
        "controller.quorum.bootstrap.servers=localhost:{quorum}",
        "node.id=1\nprocess.roles=broker\nlisteners=PLAINTEXT://localhost:{kafka}\n"
        "controller.quorum.bootstrap.servers=localhost:{quorum}",
    ],
}


def start(site, file, *options, variables=None):
    [port] = free_ports(1)
    options = (*options, "--set", f"http.listener=:{port}")
    environment = os.environ | (variables or {})
    node = site.launch("node", file, *options, stderr=subprocess.PIPE, env=environment)
    wait_for(lambda: answers_ok(f"127.0.0.1:{port}", "/ready"), "the node to be ready")
    return node


def port_with_room_for_peers():
    """A free port, with a free one 100 above it."""
    for port in free_ports(50):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port + 100)):
            return port
    raise AssertionError("no two free ports are 100 apart")


@pytest.mark.parametrize("shape", KAFKA_SHAPES)
def test_files_written_for_kafka_make_a_working_cluster(site, tmp_path, shape):
    kafka, [quorum] = port_with_room_for_peers(), free_ports(1)
    for number, text in enumerate(KAFKA_SHAPES[shape]):
        file = tmp_path / f"{number}.properties"
        file.write_text(
            f"acks=all\ncompression.type=none\n{ONE_MACHINE}log.dirs={tmp_path}/{number}\n"
            + text.format(kafka=kafka, quorum=quorum)
        )
        node = start(site, file)

    bootstrap = ("--bootstrap-server", f"127.0.0.1:{kafka}")
    run(HIGHWATER, "produce", "orders", *bootstrap, stdin="one\n")
    options = ("--group", "g", "--from-beginning", "--until-end")
    assert run(HIGHWATER, "consume", "orders", *bootstrap, *options).stdout == "one\n"
    node.terminate()
    log = node.communicate(timeout=60)[1]
    for warning in (":1: acks is a client's", ":2: compression.type=none", ":4: num.io.threads"):
        assert log.count(f"{file}{warning}") == 1


def test_only_one_of_the_brokers_that_name_a_zookeeper_starts(site, tmp_path):
    [port] = free_ports(1)

    def file_of(broker, zookeeper):
        file = tmp_path / f"{broker}.properties"
        file.write_text(
            f"broker.id={broker}\nzookeeper.connect={zookeeper}\nlog.dirs={tmp_path}/{broker}\n"
            f"listeners=PLAINTEXT://:{port_with_room_for_peers()}\n{ONE_MACHINE}"
        )
        return file

    first = start(site, file_of(0, f"localhost:{port}"))
    second = file_of(1, f"127.0.0.1:{port}")
    assert_refused(highwater("node", second), 2, "the same ZooKeeper", "controller.quorum.voters")
    by_name = file_of(1, f"this-host:{port}")
    assert_refused(highwater("node", by_name), 2, "the same ZooKeeper")
    assert not (tmp_path / "1").exists()
    start(site, file_of(2, f"localhost:{port}/another-cluster"))
    first.kill()
    first.wait()
    start(site, by_name)


def test_variables_come_between_the_file_and_the_flags(site, tmp_path):
    inside, outside, quorum = free_ports(3)
    file = tmp_path / "node.properties"
    file.write_text("num.partitions=2\ngroup.max.size=2\nmax.groups=2\n")
    variables = STRAYS | {
        "KAFKA_NODE_ID": "1",
        "KAFKA_PROCESS_ROLES": "broker,controller",
        "KAFKA_LOG_DIRS": str(tmp_path / "data"),
        "KAFKA_CONTROLLER_QUORUM_VOTERS": f"1@127.0.0.1:{quorum}",
        "KAFKA_LISTENERS": f"IN://:{inside},OUT://:{outside},CONTROLLER://:{quorum}",
        "KAFKA_ADVERTISED_LISTENERS": f"OUT://localhost:{outside}",
        "KAFKA_GROUP_MAX_SIZE": "3",
        "KAFKA_MAX_GROUPS": "3",
    }
    start(site, file, "--set", "max.groups=4", variables=variables)

    settings = Client(lambda: {1: f"127.0.0.1:{inside}"}).settings("1", BROKER)
    keys = ("num.partitions", "group.max.size", "max.groups")
    assert [settings[key].value for key in keys] == ["2", "3", "4"]
    for port, advertised in [(inside, "127.0.0.1"), (outside, "localhost")]:
        listing = run("kcat", "-L", "-b", f"127.0.0.1:{port}").stdout
        assert f"broker 1 at {advertised}:{port}" in listing


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("log.dirs=${env:DATA}", "config.providers=env"),
        ('log.dirs="/abs"', "quotes"),
        ("log.dirs=~/data", "only a shell"),
        ("broker.id=2", "one of several"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_and_makes_no_folder(
    tmp_path, monkeypatch, line, cause
):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "node.properties"
    zookeeper = f"z:{free_ports(1)[0]}"
    file.write_text(
        f"zookeeper.connect={zookeeper}\nbroker.id=1\nlog.dirs=data\n{ONE_MACHINE}{line}\n"
    )
    assert_refused(highwater("node", file), 2, f"{file}:", cause)
    assert list(tmp_path.iterdir()) == [file]


def test_variables_reach_a_node_by_hand_but_never_those_of_up(site, monkeypatch):
    for name, value in (STRAYS | {"KAFKA_NUM_PARTITIONS": "many", "KAFKA_NODE_ID": "9"}).items():
        monkeypatch.setenv(name, value)
    site.start(*SMALL)
    assert site.setting("num.partitions") == "1"

    done = highwater("node", site.nodes[1]["properties"])
    assert_refused(done, 2, "KAFKA_NUM_PARTITIONS: num.partitions", '"many"')
