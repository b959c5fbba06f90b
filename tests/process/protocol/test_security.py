"""TLS and SASL, as kcat, Python's ssl and the C++ client meet them."""

import contextlib
import itertools
import os
import resource
import socket
import ssl
import struct
import urllib.request

import pytest

import apis
from batches import batch_of, split_batches
from client import BROKER, fetch_request, only_partition, produce_request
from harness import (
    HIGHWATER,
    KAFKA,
    SANITIZED,
    drop_from_page_cache,
    process_status,
    repeat_flag,
    run,
    wait_for,
)
from secure import preload_new_librdkafka
from secured import (
    AUTHENTICATE,
    HANDSHAKE,
    HANDSHAKE_V0,
    MECHANISMS,
    PASSWORD,
    USER,
    Authority,
    Scram,
    SecuredNode,
    choose,
    log_in,
)
from wire import INT8, INT16, INT32, STRING, Api, Connection, Error, frame

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates") / "ours")


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates") / "theirs")


@pytest.fixture(scope="module")
def node(tmp_path_factory, authority):
    node = SecuredNode(tmp_path_factory.mktemp("node") / "data", authority, {})
    with node.running():
        yield node
    assert "hunter2" not in node.output()


def new_topic(node):
    name = f"topic{next(numbers)}"
    assert node.client.try_create_topic(name, replicas=1).error == Error.NONE
    node.client.await_serving(name)
    return name


@pytest.fixture
def topic(node):
    return new_topic(node)


@contextlib.contextmanager
def logs(node, text):
    before = len(node.output())
    yield
    wait_for(lambda: text in node.output()[before:], f"a line with {text}")


def metric(node, name):
    page = urllib.request.urlopen(f"http://{node.http}/metrics").read().decode()
    assert "hunter2" not in page
    [line] = [line for line in page.splitlines() if line.startswith(f"highwater_{name}")]
    return float(line.split()[-1])


def write(connection, topic, value=b"value"):
    answer = only_partition(connection.call(apis.PRODUCE, produce_request(topic, batch_of(value))))
    assert answer.error == Error.NONE


def assert_shut_out(node, connection, topic):
    with pytest.raises((ConnectionError, ssl.SSLError)):
        write(connection, topic)
    assert node.client.read(topic) == []


def kcat(settings, *words, **options):
    library = preload_new_librdkafka(settings.get("sasl.mechanism", ""))
    return run("env", *library, "kcat", *repeat_flag("-X", settings), *words, **options)


def ours(settings, verb, topic, **options):
    assignments = (f"{key}={value}" for key, value in settings.items())
    return run(HIGHWATER.parent / "tests/secure_client", verb, topic, *assignments, **options)


def identity_settings(identity):
    return {"ssl.key.location": identity, "ssl.certificate.location": identity}


def test_only_a_client_that_has_logged_in_learns_the_names_of_users(node):
    def lists_the_user(connection):
        header = struct.pack(">hhih", 50, 0, 1, -1)  # DescribeUserScramCredentials
        body = bytes(3)  # No tags, all users, no tags.
        connection.socket.sendall(frame(header + body))
        return USER.encode() in connection.read(int.from_bytes(connection.read(4)))

    with node.connect("SSL") as stranger:
        assert not lists_the_user(stranger)
    with node.connect("BOTH") as known:
        assert log_in(known, "PLAIN").error == Error.NONE
        assert lists_the_user(known)


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [("SSL", "PLAIN"), ("MUTUAL", "PLAIN"), ("SASL_PLAINTEXT", "SCRAM-SHA-256")]
    + [("BOTH", mechanism) for mechanism in MECHANISMS],
)
def test_kcat_and_our_client_read_what_the_other_wrote(node, topic, listener, mechanism):
    settings = node.client_settings(listener, mechanism)
    if listener == "MUTUAL":
        settings |= identity_settings(node.authority.issue("client"))
    large = os.urandom(300_000).hex()
    kcat(settings, "-P", "-t", topic, stdin=f"theirs\n{large}\n")
    ours(settings, "produce", topic, stdin=f"ours\n{large}\nend\n")
    expected = ["theirs", large, "ours", large]
    assert kcat(settings, "-C", "-t", topic, "-c", 4).stdout.split() == expected
    assert ours(settings, "consume", topic).stdout.split() == expected


@pytest.mark.parametrize("mechanism", MECHANISMS[:2])
def test_a_wrong_password_and_an_unknown_user_get_the_same_refusal(node, topic, mechanism):
    answers = []
    for user, password, line in [(USER, "guess", "wrong password"), ("bob", PASSWORD, "unknown")]:
        with node.connect("BOTH") as connection, logs(node, line):
            answers.append(log_in(connection, mechanism, user, password))
            assert_shut_out(node, connection, topic)
    assert answers[0] == answers[1]
    assert answers[0].error == Error.SASL_AUTHENTICATION_FAILED


def test_a_nonce_that_is_repeated_as_by_an_old_librdkafka_is_refused_with_the_cure(node, topic):
    scram = Scram()
    with node.connect("BOTH") as connection, logs(node, "upgrade librdkafka, or use PLAIN"):
        choose(connection, "SCRAM-SHA-256")
        challenge = connection.call(AUTHENTICATE, {"token": scram.first}).token
        final = scram.final(challenge, before_nonces=scram.first.split(b"r=")[-1])
        answer = connection.call(AUTHENTICATE, {"token": final})
        assert answer.error == Error.SASL_AUTHENTICATION_FAILED
        assert "upgrade librdkafka, or use PLAIN" in answer.message
        assert_shut_out(node, connection, topic)


def test_bare_messages_follow_the_oldest_handshake_and_cannot_be_replayed(node, topic):
    def exchange(connection, message):
        connection.socket.sendall(frame(message))
        return connection.read(int.from_bytes(connection.read(4)))

    scram = Scram()
    with node.connect("SASL_PLAINTEXT") as connection:
        choose(connection, "SCRAM-SHA-256", HANDSHAKE_V0)
        final = scram.final(exchange(connection, scram.first))
        assert exchange(connection, final) == scram.expected
        write(connection, new_topic(node))
    with node.connect("SASL_PLAINTEXT") as connection:
        choose(connection, "PLAIN", HANDSHAKE_V0)
        assert exchange(connection, f"\0{USER}\0{PASSWORD}".encode()) == b""
        write(connection, new_topic(node))
    with node.connect("SASL_PLAINTEXT") as connection, logs(node, "another exchange"):
        choose(connection, "SCRAM-SHA-256")
        assert connection.call(AUTHENTICATE, {"token": scram.first}).error == Error.NONE
        replayed = connection.call(AUTHENTICATE, {"token": final})
        assert replayed.error == Error.SASL_AUTHENTICATION_FAILED
        assert_shut_out(node, connection, topic)


@pytest.mark.parametrize("steps", range(3))
def test_a_request_before_authentication_is_refused(node, topic, steps):
    with node.connect("BOTH") as connection, logs(node, "it sent Produce before"):
        assert connection.call(apis.API_VERSIONS, {}).error == Error.NONE
        if steps > 0:
            choose(connection, "SCRAM-SHA-256")
        if steps > 1:
            connection.call(AUTHENTICATE, {"token": Scram().first})
        assert_shut_out(node, connection, topic)


@pytest.mark.parametrize("listener", ["SASL_PLAINTEXT", "BOTH"])
@pytest.mark.parametrize("password", [PASSWORD, "guess"])
def test_a_large_write_right_behind_a_login_shares_its_fate(node, topic, listener, password):
    value = os.urandom(50_000)
    requests = [
        (HANDSHAKE, {"mechanism": "PLAIN"}),
        (AUTHENTICATE, {"token": f"\0{USER}\0{password}"}),
        (apis.PRODUCE, produce_request(topic, batch_of(value))),
    ]
    with node.connect(listener) as connection, contextlib.suppress(ConnectionError, ssl.SSLError):
        connection.socket.sendall(b"".join(connection.prepare(*each) for each in requests))
        for _ in requests:
            connection.receive()
    assert node.client.read(topic) == ([value] if password == PASSWORD else [])


def test_a_stranger_may_send_only_a_few_small_frames(node):
    with node.connect("BOTH") as connection, logs(node, "must have 0 to 16384"):
        connection.socket.sendall(struct.pack(">i", 16385))
        assert connection.closes_without_reply()
    with node.connect("BOTH") as connection, logs(node, "never authenticates"):
        for _ in range(10):
            connection.call(apis.API_VERSIONS, {})
        connection.send(apis.API_VERSIONS, {})
        assert connection.closes_without_reply()
    with node.connect("BOTH") as connection, logs(node, '"GSSAPI"'):
        answer = connection.call(HANDSHAKE, {"mechanism": "GSSAPI"})
        assert (answer.error, *answer.mechanisms) == (Error.UNSUPPORTED_SASL_MECHANISM, *MECHANISMS)


def test_a_client_needs_a_certificate_of_the_trusted_authority(node, topic, stranger):
    for identity, line in [(None, "did not return a cert"), (stranger.issue("x"), "not trusted")]:
        with logs(node, line), node.connect("MUTUAL", identity) as connection:
            assert_shut_out(node, connection, topic)


def test_tls_is_of_version_1_2_at_least(node, topic):
    def shake_hands(version):
        context = node.tls()
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        with Connection(node.addresses["SSL"]) as connection:
            connection.socket = context.wrap_socket(connection.socket, server_hostname="127.0.0.1")
            write(connection, topic)

    shake_hands(ssl.TLSVersion.TLSv1_2)
    with (
        pytest.warns(DeprecationWarning, match="TLSv1_1"),
        pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"),
    ):
        shake_hands(ssl.TLSVersion.TLSv1_1)


def test_our_client_says_why_it_is_refused_and_does_not_wait(node, topic, stranger):
    by_name = {"bootstrap.servers": node.addresses["SSL"].replace("127.0.0.1", "localhost")}
    cases = [
        ("BOTH", {"sasl.password": "guess"}, "SASL_AUTHENTICATION_FAILED", "wrong password"),
        ("BOTH", {"security.protocol": "SSL"}, "it needs SASL", "before it had authenticated"),
        ("SSL", {"security.protocol": "SASL_SSL"}, "has no SASL", "expects none"),
        ("SSL", {"security.protocol": "PLAINTEXT"}, "listener has TLS", "it sent plain text"),
        ("SASL_PLAINTEXT", {"security.protocol": "SASL_SSL"}, "may have no TLS", "has no TLS"),
        ("SSL", {"ssl.ca.location": stranger.certificate}, "is not trusted", "unknown ca"),
        ("SSL", {"ssl.ca.location": ""}, "is not trusted", "unknown ca"),
        ("SSL", by_name, "does not name localhost", "bad certificate"),
        ("MUTUAL", {}, "certificate required", "did not return a cert"),
        ("MUTUAL", identity_settings(stranger.issue("x")), "unknown ca", "is not trusted"),
        ("SSL", {"ssl.ca.location": "/no/such.pem"}, "No such file", ""),
    ]
    for listener, changes, told, line in cases:
        with logs(node, line):
            settings = node.client_settings(listener) | changes
            done = ours(settings, "produce", topic, stdin="value\n", check=False)
        assert done.returncode != 0
        assert told in done.stderr
        assert "gave up" not in done.stderr
    assert node.client.read(topic) == []

    wrong = node.client_settings("BOTH") | {"sasl.password": "guess"}
    for verb, more in [("consume", {}), ("consume", {"group.id": "g"}), ("list", {})]:
        done = ours(wrong | more, verb, topic, check=False)
        assert "SASL_AUTHENTICATION_FAILED" in done.stderr
        assert "gave up" not in done.stderr
    unchecked = by_name | {"ssl.endpoint.identification.algorithm": "none"}
    assert topic in ours(node.client_settings("SSL") | unchecked, "list", topic).stdout


def test_secrets_are_described_as_sensitive_and_null(node):
    settings = node.client.settings("1", BROKER)
    for name in ["ssl.key.password", "listener.name.both.plain.sasl.jaas.config"]:
        assert (settings[name].sensitive, settings[name].value) == (True, None)
    assert settings["ssl.keystore.location"].value.endswith("broker.pem")
    assert "hunter2" not in repr(settings)


def test_requests_about_acls_are_told_that_security_is_disabled(node):
    acl = {"type": INT8, "name": STRING, "pattern": INT8, "user": STRING, "host": STRING}
    acl |= {"operation": INT8, "permission": INT8}
    one = dict(zip(acl, [2, "orders", 3, "User:a", "*", 3, 3], strict=True))
    outcome = {"error": INT16, "message": STRING}
    describe = Api(29, 1, acl, {"throttle": INT32, **outcome, "resources": [STRING]})
    assert node.client.call(describe, one).error == Error.SECURITY_DISABLED
    for key, result in [(30, outcome), (31, outcome | {"matches": [STRING]})]:
        api = Api(key, 1, {"acls": [acl]}, {"throttle": INT32, "results": [result]})
        results = node.client.call(api, {"acls": [one, one]}).results
        assert [each.error for each in results] == [Error.SECURITY_DISABLED] * 2


def test_large_fetches_are_whole_and_a_slow_reader_holds_little_memory(node, topic):
    values = [os.urandom(900_000) for _ in range(24)]
    request = fetch_request(topic, max_bytes=50 << 20)

    def values_in(answer):
        return [batch.values()[0] for batch in split_batches(only_partition(answer).records)]

    with node.connect("SSL") as connection:
        for value in values:
            write(connection, topic, value)
        connection.send(apis.FETCH, request)
        wait_for(lambda: metric(node, "buffered_bytes") > 0, "the socket to be full")
        assert metric(node, "buffered_bytes") < 300_000
        assert values_in(connection.receive()) == values

        drop_from_page_cache((node.data / f"{topic}-0").glob("*.log"))
        cold = []
        while len(cold) < len(values):
            cold += values_in(connection.call(apis.FETCH, fetch_request(topic, len(cold))))
        assert cold == values


def client_hello(node):
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        node.tls().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="127.0.0.1").do_handshake()
    return outgoing.read()


@pytest.mark.parametrize("limits", [{}, {"max.connections": 100}])
def test_a_good_client_is_served_through_2000_stalled_handshakes(tmp_path, authority, limits):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    patient = {"connections.max.authentication.ms": 600_000}
    node = SecuredNode(tmp_path / "data", authority, patient | limits)
    hello = client_hello(node)
    claims_much = b"\x16\x03\x01\x00\x05\x01\x02\x00\x00\x03"  # A hello of 128 KiB.
    stalls = itertools.cycle([b"", hello[:50], hello, claims_much])
    host, port = node.addresses["BOTH"].split(":")
    with node.running() as child, contextlib.ExitStack() as stack:
        topic = new_topic(node)
        early = stack.enter_context(node.connect("BOTH"))
        assert log_in(early, "SCRAM-SHA-256").error == Error.NONE
        before = process_status(child.pid, "RssAnon")
        for _ in range(10):
            for _ in range(200):
                stalled = stack.enter_context(socket.create_connection((host, int(port))))
                with contextlib.suppress(ConnectionError):
                    stalled.sendall(next(stalls))
            with node.connect("BOTH") as late:
                assert log_in(late, "SCRAM-SHA-256").error == Error.NONE
                write(late, topic)
            write(early, topic)
        assert len(node.client.read(topic)) == 20
        assert metric(node, "buffered_bytes") <= 128 << 20
        grown = process_status(child.pid, "RssAnon") - before
        print(f"the broker grew by {grown >> 10} MiB")
        assert SANITIZED or grown < 128 << 10
        assert "that had not authenticated" in node.output()


def test_only_a_stranger_runs_out_of_time(tmp_path, authority):
    node = SecuredNode(tmp_path / "data", authority, {"connections.max.authentication.ms": 1000})
    with node.running(), node.connect("SSL") as idle:
        with Connection(node.addresses["SSL"]) as silent, node.connect("BOTH") as anonymous:
            assert silent.closes_without_reply()
            assert anonymous.closes_without_reply()
        write(idle, new_topic(node))


def test_keys_are_read_as_people_bring_them_or_refused_with_the_remedy(tmp_path, stranger):
    authority = Authority(tmp_path / "authority")
    pem = authority.issue("own")
    locked, store = tmp_path / "locked.key", tmp_path / "store.p12"
    run("openssl", "pkey", "-in", pem, "-aes256", "-passout", "pass:hunter2", "-out", locked)
    run("openssl", "pkcs12", "-export", "-in", pem, "-passout", "pass:hunter2", "-out", store)
    inline = {
        "ssl.keystore.location": "",
        "ssl.keystore.key": locked.read_text().replace("\n", " \\\r\n    ") + " ",
        "ssl.keystore.certificate.chain": pem.with_suffix(".crt").read_text().replace("\n", ""),
        "ssl.key.password": "hunter2",
    }
    node = SecuredNode(tmp_path / "data", authority, inline)
    with node.running(), node.connect("SSL") as connection:
        write(connection, new_topic(node))

    other = stranger.certificate.read_text().replace("\n", " ")
    for settings, cause in [
        (inline | {"ssl.key.password": "hunter2x"}, "ssl.key.password does not open it"),
        (inline | {"ssl.key.password": ""}, "ssl.key.password does not open it"),
        (inline | {"ssl.keystore.certificate.chain": other}, "is not that of the first cert"),
        ({"ssl.keystore.location": store}, "is not PEM. Convert a PKCS12 store"),
        ({"ssl.keystore.location": locked}, "holds no certificate"),
        (inline | {"ssl.keystore.key": locked.read_text()}, "PEM must be on one line"),
    ]:
        properties = SecuredNode(tmp_path / "data", authority, settings).properties
        done = run(HIGHWATER, "node", properties, check=False)
        assert done.returncode != 0
        assert cause in done.stderr
        assert "hunter2" not in done.stderr


@pytest.mark.slow
def test_javas_client_logs_in_and_is_told_that_there_are_no_acls(node, tmp_path):
    def acls(password):
        settings = tmp_path / "client.properties"
        module = "org.apache.kafka.common.security.scram.ScramLoginModule"
        settings.write_text(
            "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nssl.truststore.type=PEM\n"
            f"ssl.truststore.location={node.authority.certificate}\n"
            f'sasl.jaas.config={module} required username="{USER}" password="{password}";\n'
        )
        target = ["--bootstrap-server", node.addresses["BOTH"], "--command-config", settings]
        done = run(KAFKA, "tool", "acls", *target, "--list", check=False)
        return done.stdout + done.stderr

    assert "SecurityDisabledException" in acls(PASSWORD)
    assert "SaslAuthenticationException" in acls("guess")
