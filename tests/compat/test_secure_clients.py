"""Every client over TLS, over SASL, and over both with each mechanism.

The drivers take their security from the variables that `highwater up` gives its command.
"""

import contextlib
import itertools
import json
import re

import pytest

from driver import LIBRARIES, Drivers
from harness import HIGHWATER, Cluster, KafkaCluster, run
from secure import KCAT, preload_new_librdkafka

pytestmark = pytest.mark.slow

USER, PASSWORD = "alice", r"""p"a:s\s,w=o'r d;"""
PROTOCOLS = ("SSL", "SASL_PLAINTEXT", "SASL_SSL")

numbers = itertools.count(1)


def highwater_variables(directory, stack):
    """A cluster for each protocol."""
    for protocol in PROTOCOLS:
        cluster = stack.enter_context(contextlib.closing(Cluster(directory / protocol)))
        user = ["--user", f"{USER}:{PASSWORD}"] if "SASL" in protocol else []
        cluster.up("--brokers", "2", "--combined", "--security", protocol, *user)

    def variables(protocol, mechanism):
        chosen = ["env", f"KAFKA_SASL_MECHANISM={mechanism}"]
        printed = run(*chosen, HIGHWATER, "up", "--dir", directory / protocol, "--", "env", "-0")
        pairs = (entry.split("=", 1) for entry in printed.stdout.split("\0") if entry)
        return {name: value for name, value in pairs if name.startswith("KAFKA_")}

    return variables


def kafka_variables(directory, stack):
    """One node, with a listener for each protocol."""
    cluster = stack.enter_context(contextlib.closing(KafkaCluster(directory)))
    cluster.up("--secure", f"{USER}:{PASSWORD}")
    listeners = dict(entry.split("://") for entry in cluster.nodes[1]["secure_listeners"])

    def variables(protocol, mechanism):
        found = {"BOOTSTRAP_SERVERS": listeners[protocol], "SECURITY_PROTOCOL": protocol}
        if "SSL" in protocol:
            found["SSL_CA_LOCATION"] = found["SSL_TRUSTSTORE_LOCATION"] = f"{directory}/ca.pem"
            found["SSL_TRUSTSTORE_TYPE"] = "PEM"
        if "SASL" in protocol:
            module = "plain.Plain" if mechanism == "PLAIN" else "scram.Scram"
            found["SASL_JAAS_CONFIG"] = (
                f"org.apache.kafka.common.security.{module}LoginModule required"
                f" username={json.dumps(USER)} password={json.dumps(PASSWORD)};"
            )
            found |= {"SASL_MECHANISM": mechanism, "SASL_USERNAME": USER, "SASL_PASSWORD": PASSWORD}
        return {f"KAFKA_{name}": value for name, value in found.items()}

    return variables


@pytest.fixture(scope="module")
def variables_for(request, tmp_path_factory):
    name = request.config.getoption("--system")
    start = {"highwater": highwater_variables, "kafka": kafka_variables}[name]
    with contextlib.ExitStack() as stack:
        yield start(tmp_path_factory.mktemp(f"secure-{name}"), stack)


def own_command(variables, folder, *words):
    """Highwater's client, with the same security, shows what the cluster has stored."""
    names = {
        "KAFKA_BOOTSTRAP_SERVERS": "bootstrap.servers",
        "KAFKA_SECURITY_PROTOCOL": "security.protocol",
        "KAFKA_SSL_CA_LOCATION": "ssl.truststore.location",
        "KAFKA_SASL_MECHANISM": "sasl.mechanism",
        "KAFKA_SASL_JAAS_CONFIG": "sasl.jaas.config",
    }
    lines = "".join(
        f"{key}={variables[name]}\n" for name, key in names.items() if name in variables
    )
    settings = folder / "client.properties"
    settings.write_text(lines.replace("\\", "\\\\"))
    return run(HIGHWATER, *words, "--command-config", settings).stdout


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [
        ("SSL", "PLAIN"),  # The mechanism goes unused.
        ("SASL_PLAINTEXT", "SCRAM-SHA-256"),
        ("SASL_SSL", "PLAIN"),
        ("SASL_SSL", "SCRAM-SHA-256"),
        ("SASL_SSL", "SCRAM-SHA-512"),
    ],
)
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_round_trip(library, protocol, mechanism, variables_for, environment, tmp_path_factory):
    variables = variables_for(protocol, mechanism)
    if library == "librdkafka-debian":
        variables |= dict(word.split("=", 1) for word in preload_new_librdkafka(mechanism))

    folder, logs = tmp_path_factory.mktemp("settings"), tmp_path_factory.mktemp("drivers")
    topic = f"secret{next(numbers)}"
    own_command(variables, folder, "topic", "create", topic)

    values = ["a", "x" * 100_000, "z"]  # One of them spans several TLS records.
    bootstrap = variables["KAFKA_BOOTSTRAP_SERVERS"]
    with contextlib.closing(Drivers(bootstrap, environment | variables, logs)) as drivers:
        driver = drivers.producer(library, durable=True)
        assert driver.write(topic, *values) == 0
        driver.subscribe(f"readers-of-{topic}", topic)
        assert driver.await_value("z") == values
        driver.close()

    stored = own_command(variables, folder, "consume", topic, "--from-beginning", "--until-end")
    assert stored.split() == values


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_an_old_librdkafka_is_refused_under_scram(mechanism, variables_for, request):
    version = re.search(r"librdkafka (\d+)\.(\d+)\.(\d+)", run("kcat", "-V").stdout)
    if tuple(map(int, version.groups())) >= (2, 6, 1):
        pytest.skip(f"kcat has {version[0]}, which does not repeat its nonce")
    variables = variables_for("SASL_SSL", mechanism)
    assignments = (f"{name}={value}" for name, value in variables.items())
    refused = run("env", *assignments, "sh", "-c", f"{KCAT} -L", check=False)
    causes = {"highwater": "upgrade librdkafka, or use PLAIN", "kafka": "invalid credentials"}
    assert refused.returncode != 0
    assert causes[request.config.getoption("--system")] in refused.stderr
