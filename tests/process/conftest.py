"""Fixtures for tests of real processes.

Run them with `build/venv/bin/pytest`. HIGHWATER_BUILD names the folder that holds the program, if
that is not build/release.
"""

import contextlib
import itertools
import signal

import pytest

from breakable import QUICK_TIMEOUTS, Shop
from client import Client
from commands import Commands
from groups import Group
from harness import SYSTEMS, Cluster
from jvm import Java
from sanitizers import send_reports_to, take_reports
from sites import Site

topic_numbers = itertools.count(1)

# A background job ignores these. Its children would inherit that, but not a handler.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def sanitizer_reports(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sanitizers")
    send_reports_to(directory)
    yield directory
    assert_no_report(directory)


@pytest.fixture(autouse=True)
def _no_sanitizer_report(sanitizer_reports):
    yield
    assert_no_report(sanitizer_reports)


def assert_no_report(directory):
    if reports := take_reports(directory):
        pytest.fail(reports, pytrace=False)


@contextlib.contextmanager
def watched(cluster):
    """Fails a test during which a node crashed. Pytest shows the logs only after a failure."""
    yield cluster
    print(cluster.log_tails())
    assert cluster.crashed() == []


@pytest.fixture
def start_cluster(tmp_path):
    """Takes the arguments of `Cluster.up` and returns a cluster that ends with the test."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def start(*options, settings=None):
            cluster = Cluster(tmp_path / f"cluster-{next(numbers)}")
            stack.callback(cluster.close)
            stack.enter_context(watched(cluster))
            cluster.up(*options, settings=settings)
            return cluster

        yield start


@pytest.fixture
def new_site(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(contextlib.closing(Site(tmp_path / name)))


@pytest.fixture
def site(new_site):
    return new_site("a 'folder', with spaces é")


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("shared") / "cluster")) as cluster:
        cluster.up()
        yield cluster


@pytest.fixture
def cluster(module_cluster):
    """A default cluster that one file's tests share. Tests with faults use `start_cluster`."""
    with watched(module_cluster):
        yield module_cluster


@pytest.fixture(scope="module", params=["highwater", pytest.param("kafka", marks=pytest.mark.slow)])
def module_system(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param) / "cluster"
    with contextlib.closing(SYSTEMS[request.param](directory)) as cluster:
        cluster.up()
        yield cluster


@pytest.fixture
def system(module_system):
    """Like `cluster`, but the test runs twice: on Highwater and, as a slow one, on Apache Kafka."""
    with watched(module_system):
        yield module_system


@pytest.fixture
def hw(system):
    return Commands(system)


@pytest.fixture
def client(cluster):
    return Client(cluster.live_brokers)


@pytest.fixture
def name():
    """A name that no topic has."""
    return f"topic{next(topic_numbers)}"


@pytest.fixture
def topic(client, name):
    """An empty topic of one partition on the shared cluster."""
    client.create_topic(name)
    return name


@pytest.fixture
def group(client, name):
    """A group without members or offsets, whose coordinator on the shared cluster is ready."""
    group = Group(client, f"readers-of-{name}")
    group.await_coordinator()
    return group


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    return Java(tmp_path_factory.mktemp("classes"))


@pytest.fixture
def open_shop(start_cluster):
    """Takes the topic's settings, and then more for the nodes."""
    return lambda topic=None, nodes=None: Shop(
        start_cluster(settings=QUICK_TIMEOUTS | (nodes or {})), topic
    )


@pytest.fixture
def shop(open_shop):
    return open_shop()
