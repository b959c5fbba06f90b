import os

import pytest
from confluent_kafka import Producer

from highwater_kafka import Cluster, HighwaterError

pytestmark = pytest.mark.highwater(
    brokers=1, combined=True, topics="orders", settings={"num.partitions": 4}
)


def place(highwater):
    producer = Producer(highwater.client_config)
    producer.produce("orders", key="order-1")
    assert producer.flush(30) == 0


@pytest.mark.highwater(topics=["a:2", "b"], settings={"auto.create.topics.enable": False})
def test_options(highwater, monkeypatch):
    monkeypatch.setenv("http_proxy", highwater.control + "/not-a-proxy")
    assert os.environ["KAFKA_BOOTSTRAP_SERVERS"] == highwater.bootstrap
    topics = highwater.run("topic", "list")["topics"]
    assert {topic["topic"]: topic["partitions"] for topic in topics} == {"a": 2, "b": 4}
    settings = (highwater.directory / "node-1/node.properties").read_text()
    assert "auto.create.topics.enable=false" in settings
    with pytest.raises(HighwaterError, match=r"kill leader:c/0: .*c/0"):
        highwater.fault("kill leader:c/0")
    with pytest.raises(HighwaterError, match="--guarantee: expected"):
        highwater.audit(guarantee="twice")
    with pytest.raises(HighwaterError, match="topics are a list"):
        Cluster(topics={"a": 2})
    with pytest.raises(HighwaterError, match="takes no --dir"):
        Cluster(dir="elsewhere")
    with pytest.raises(ValueError, match="ok or failed"):
        highwater.chaos(verdict="inconclusive")
    with pytest.raises(AssertionError, match="no record was acknowledged"):
        highwater.audit().assert_ok()
    assert not highwater.audit()


def test_duplicated(highwater):
    place(highwater)
    place(highwater)
    assert highwater.audit("--id", "orders=key", "--guarantee", "exactly-once")


def test_inconclusive(highwater):
    place(highwater)
    assert highwater.audit()
    report = highwater.audit(id="header:none")
    assert not report
    report.assert_ok()


def test_fails_before_any_audit(highwater):
    place(highwater)
    highwater.fault("pause 1")
    raise RuntimeError("the service broke")


@pytest.mark.xfail(strict=True)
def test_expected_to_fail(highwater):
    raise RuntimeError("a known bug")


@pytest.mark.highwater(settings={"min.insink.replicas": 2})
def test_wrong_setting(highwater):
    pass
