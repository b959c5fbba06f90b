"""Local clusters with --security, --user and --advertise."""

import contextlib
import json
import os
import socket
import ssl
import urllib.request
from pathlib import Path

import pytest

from harness import HIGHWATER, KAFKA, run
from secure import (
    KCAT,
    PASSWORD,
    USER,
    files_meant_for_secrets,
    files_with_secrets,
    has_secret,
    preload_new_librdkafka,
)
from sites import SMALL, Site, assert_refused, highwater, port_of

ROUND_TRIP = f"echo pears | {KCAT} -P -t $0 && {KCAT} -C -q -e -t $0"


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """It advertises another address of loopback, and was made under the laxest umask."""
    with contextlib.closing(Site(tmp_path_factory.mktemp("secure") / "a 'folder' é")) as site:
        before = os.umask(0)
        try:
            options = ("--security", "sasl_ssl", "--user", USER, "--advertise", "127.0.0.2")
            site.announced = site.start("--brokers", "2", "--combined", *options).stdout
        finally:
            os.umask(before)
        yield site


def in_cluster(site, *command, mechanism=""):
    chosen = ("env", f"KAFKA_SASL_MECHANISM={mechanism}")
    return run(*chosen, HIGHWATER, "up", "--dir", site.dir, "--", *command)


def shake_hands(address, ca_file, host):
    context = ssl.create_default_context(cafile=ca_file)
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # As Python 3.13 has it.
    with socket.create_connection((address.rsplit(":", 1)[0], port_of(address))) as connection:
        context.wrap_socket(connection, server_hostname=host).close()


@pytest.mark.parametrize("protocol", ["ssl", "sasl_plaintext", "sasl_ssl"])
def test_a_command_and_our_own_clients_reach_each_kind_of_cluster(site, protocol):
    security = json.loads(site.start(*SMALL, "--security", protocol, "--json").stdout)["security"]
    assert security["protocol"] == protocol.upper()
    assert (security["ca_file"] is not None) == ("ssl" in protocol)
    assert security["username"] == ("highwater" if "sasl" in protocol else None)
    assert len(security["password"] or "") == (32 if "sasl" in protocol else 0)

    assert in_cluster(site, "sh", "-c", ROUND_TRIP, "orders").stdout == "pears\n"
    read = run(HIGHWATER, "consume", "orders", "--from-beginning", "--until-end", "--dir", site.dir)
    assert read.stdout == "pears\n"
    audit = json.loads(run(HIGHWATER, "audit", "--json", "--dir", site.dir).stdout)
    assert audit["acknowledged"] == 1

    bare = highwater("topic", "list", "--bootstrap-server", site.description["bootstrap"])
    assert_refused(bare, 2 if "ssl" in protocol else 1, "check security.protocol")


def test_a_plain_cluster_has_no_security(site):
    site.start(*SMALL)
    described = site.description
    assert (described["security"], described["local_bootstrap"]) == (None, described["bootstrap"])
    assert not any("SECURITY" in name or "SASL" in name for name in described["environment"])
    assert_refused(site.up("--security", "ssl"), 2, "was created with --security plaintext")


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_any_password_works_with_each_mechanism(secure, mechanism):
    script = f'echo "$KAFKA_SASL_MECHANISM $KAFKA_SASL_PASSWORD"; {ROUND_TRIP}'
    shell = ("env", *preload_new_librdkafka(mechanism), "sh", "-c")
    done = in_cluster(secure, *shell, script, mechanism.lower(), mechanism=mechanism)
    assert done.stdout == f"{mechanism} {PASSWORD}\npears\n"
    assert secure.description["security"]["password"] == PASSWORD


def test_a_command_gets_the_environment_of_cluster_json(secure):
    given = dict(e.split("=", 1) for e in in_cluster(secure, "env", "-0").stdout.split("\0") if e)
    listed = secure.description["environment"]
    assert listed.items() <= given.items()
    assert listed["SPRING_KAFKA_SECURITY_PROTOCOL"] == "SASL_SSL"
    assert listed["KAFKA_BOOTSTRAP_SERVERS"].startswith("127.0.0.2:")
    assert listed["HIGHWATER_LOCAL_BOOTSTRAP_SERVERS"].startswith("127.0.0.1:")


def test_the_certificate_names_its_hosts_and_only_its_own_authority_vouches_for_it(secure, site):
    address, ca_file = secure.nodes[1]["kafka"], secure.description["security"]["ca_file"]
    for host in ("localhost", "127.0.0.1", "127.0.0.2"):
        shake_hands(address, ca_file, host)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(address, ca_file, "another-host")

    site.start(*SMALL, "--security", "ssl")
    with pytest.raises(ssl.SSLCertVerificationError, match="local issuer"):
        shake_hands(address, site.description["security"]["ca_file"], "localhost")


def test_own_commands_need_only_the_directory_and_show_no_secret(secure, tmp_path):
    shown = [secure.announced]

    def command(*words, stdin=""):
        done = run(HIGHWATER, *words, "--dir", secure.dir, stdin=stdin)
        shown.extend([done.stdout, done.stderr])
        return done.stdout

    command("topic", "create", "own")
    command("produce", "own", stdin="a\nb\n")
    read = ("consume", "own", "--group", "g", "--from-beginning", "--until-end")
    assert command(*read, "--set", "sasl.mechanism=SCRAM-SHA-512") == "a\nb\n"
    command("fault", "replay", "g")  # The control API connects for this.
    assert json.loads(command("group", "describe", "g", "--json"))["lag"] == 2
    assert json.loads(command("probe", "--duration", "200ms", "--json"))["acknowledged"] > 0
    command("audit", "--report", tmp_path / "replay.html", "--junit", tmp_path / "junit.xml")
    quick = ("--duration", "100ms", "--warmup", "0", "--repeat", 1, "--rate", 100)
    command("bench", *quick, "--partitions", 1, "--json", "--report", tmp_path / "bench.html")
    command("status")
    command("status", "--json")

    control, node = secure.description["control"], f"http://{secure.nodes[1]['http']}"
    urls = [control + path for path in ("/", "/v1/recording", "/v1/status", "/v1/faults")]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for url in [*urls, f"{node}/metrics", f"{node}/v1/status"]:
        with direct.open(url) as response:
            shown.append(response.read())
    assert [text for text in shown if has_secret(text)] == []
    assert (len(list(tmp_path.iterdir())), files_with_secrets(tmp_path)) == (3, {})
    assert files_with_secrets(secure.dir) == files_meant_for_secrets(secure.dir)
    assert (secure.dir / "security/brokers.pem").read_text().count("BEGIN PRIVATE KEY") == 1


def test_the_list_of_processes_shows_no_password(secure):
    def arguments(pid):
        return Path(f"/proc/{pid}/cmdline").read_bytes()

    assert b"\0--user\0alice:***" in arguments(secure.description["supervisor_pid"])
    assert not any(has_secret(arguments(process.pid)) for process in secure.family())

    run(HIGHWATER, "topic", "create", "listed", "--dir", secure.dir)
    run(HIGHWATER, "produce", "listed", "--dir", secure.dir, stdin="x\n")
    login = ("--set", "sasl.username=alice", f"--set=sasl.password={PASSWORD}")
    reader = secure.launch("consume", "listed", "--from-beginning", "--dir", secure.dir, *login)
    assert reader.stdout.readline() == "x\n"
    assert b"sasl.username=alice\0--set=sasl.password=***" in arguments(reader.pid)
    assert not has_secret(arguments(reader.pid))
    reader.kill()


def test_a_file_gives_the_settings_for_another_cluster(secure, tmp_path):
    described = secure.description
    where = ("--bootstrap-server", described["bootstrap"], "--command-config")
    run(HIGHWATER, "topic", "create", "afar", *where, described["security"]["client_properties"])

    settings = tmp_path / "client.properties"
    lines = [
        f"bootstrap.servers = {described['bootstrap']}",
        "security.protocol=SASL_SSL",
        f"ssl.ca.location={described['security']['ca_file']}",
        "sasl.username=alice",
        f"sasl.password={PASSWORD[:7]}",
        "acks=all",
    ]
    settings.write_text("\r\n".join(lines))
    refused = highwater("topic", "list", "--command-config", settings)
    assert refused.returncode == 1
    assert "client.properties:6 is no setting of the connection" in refused.stderr
    assert "SASL_AUTHENTICATION_FAILED" in refused.stderr
    assert not has_secret(refused.stderr)

    right = ("--set", f"sasl.password={PASSWORD}")
    run(HIGHWATER, "produce", "afar", "--command-config", settings, *right, stdin="x\n")
    assert_refused(highwater("bench", *right), 2, "--command-config")
    assert_refused(
        highwater("topic", "list", "--command-config", tmp_path / "no"), 2, "cannot read"
    )


def test_a_restart_keeps_the_security_and_refuses_a_contradiction(site):
    site.start(*SMALL, "--security", "sasl_ssl", "--user", USER)
    security = site.description["security"]
    authority = Path(security["ca_file"]).read_text()
    site.down()
    for options, cause in [
        (["--security", "ssl"], "was created with --security sasl_ssl"),
        (["--user", "alice:other"], "another password"),
        (["--user", f"bob:{PASSWORD}"], "another user"),
        (["--advertise", "127.0.0.3"], "keeps its certificate"),
        (["--set", "ssl.client.auth=required"], "follows from --security"),
    ]:
        assert_refused(refused := site.up(*options), 2, cause)
        assert not has_secret(refused.stderr)

    for options in ([], ["--security", "SASL_SSL", "--user", USER]):
        site.start(*options)
        assert site.description["security"] == security
    assert Path(security["ca_file"]).read_text() == authority
    run(HIGHWATER, "topic", "list", "--dir", site.dir)


def test_a_node_does_not_take_the_variables_that_are_meant_for_clients(secure):
    node = (HIGHWATER, "node", secure.nodes[1]["properties"])
    done = highwater("up", "--dir", secure.dir, "--", *node)
    assert "node 1 is already running" in done.stderr.splitlines()[-1]


def test_a_stopped_cluster_without_tls_can_advertise_another_host(site):
    site.start(*SMALL, "--advertise", "127.0.0.2")
    port = port_of(site.description["bootstrap"])
    assert site.description["local_bootstrap"] == f"127.0.0.1:{port + 100}"
    assert_refused(site.up("--advertise", "localhost"), 2, "stop it first")
    for host in ("127.0.0.2", "localhost", "127.0.0.1"):
        site.down()
        site.start(*([] if host == "127.0.0.2" else ["--advertise", host]))
        listing = run("kcat", "-L", "-J", "-b", site.description["bootstrap"]).stdout
        assert json.loads(listing)["brokers"] == [{"id": 1, "name": f"{host}:{port}"}]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--security", "tls"], "expected ssl, sasl_plaintext, sasl_ssl"),
        (["--user", USER], "--user needs"),
        (["--security", "ssl", "--user", USER], "--user needs"),
        (["--security", "sasl_ssl", "--user", PASSWORD[:7]], "expected NAME:PASSWORD"),
        (["--security", "sasl_ssl", "--user", "alice:"], "expected NAME:PASSWORD"),
        (["--security", "sasl_ssl", "--user", f"{USER}\r"], "control characters"),
        (["--security", "sasl_ssl", "--user", f"{USER}\udcff"], "UTF-8"),
        (["--security", "sasl_ssl", "--user", f"a b:{PASSWORD}"], "a name has only"),
        (["--advertise", "localhost:9092"], "without a port"),
        (["--advertise", "0.0.0.0"], "cannot connect"),
    ],
)
def test_a_wrong_option_is_refused_and_leaves_nothing(site, options, cause):
    assert_refused(refused := site.up("--port", "0", *options), 2, cause)
    assert not has_secret(refused.stderr)
    assert not site.dir.exists()


def test_a_wrong_line_of_a_config_file_does_not_show_its_password(tmp_path):
    (tmp_path / "chaos.toml").write_text(f'user = "alice:{PASSWORD[:7]}\\q"\n')
    refused = highwater("chaos", "--config", tmp_path / "chaos.toml", "--", "true")
    assert_refused(refused, 2, "chaos.toml:1")
    assert not has_secret(refused.stderr)


@pytest.mark.slow
def test_kafkas_tools_take_the_clusters_file_and_java_its_trust_store(secure):
    security = secure.description["security"]
    run(HIGHWATER, "topic", "create", "for-java", "--dir", secure.dir)
    where = ("--bootstrap-server", secure.description["bootstrap"])
    settings = ("--command-config", security["client_properties"])
    listed = run("env", "LC_ALL=C.UTF-8", KAFKA, "tool", "topics", "--list", *where, *settings)
    assert "for-java" in listed.stdout.split()
    store = ("-keystore", security["truststore_file"], "-storepass", "any will do")
    assert "trustedCertEntry" in run("env", "LC_ALL=C.UTF-8", "keytool", "-list", *store).stdout
