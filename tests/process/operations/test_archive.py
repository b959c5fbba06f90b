"""The archive of `./run package`, on systems that have none of the libraries that built it."""

import json
import platform
import tarfile
from pathlib import Path

import pytest

from harness import HIGHWATER, run
from prometheus import http_text
from roots import UNPACKED, USER, fill_bare, fill_debian_13, pack, unpack

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# It prints each record and then commits, so a crash in between repeats that record.
READER = "exec highwater consume orders --group g --from-beginning >> read.txt"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return pack(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="module", params=[fill_bare, fill_debian_13], ids=["bare", "debian-13"])
def unpacked(request, archive, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    request.param(root)
    with unpack(archive, root) as unpacked:
        yield unpacked


def test_it_is_one_folder_of_plain_files_that_everyone_can_read(archive):
    version = run(HIGHWATER, "--version").stdout.split()[1]
    name = f"highwater-{version}-linux-{platform.machine()}"
    assert archive.name == f"{name}.tar.gz"
    with tarfile.open(archive) as opened:
        members = opened.getmembers()
    assert {Path(member.name).parts[0] for member in members} == {name}
    assert all(member.isfile() or member.isdir() for member in members)
    assert {(member.uid, member.mode) for member in members} == {(0, 0o644), (0, 0o755)}


def test_it_has_the_licence_of_everything_in_it(archive):
    bundle = archive.with_name("bundle")
    licences = bundle / "share/doc/highwater/licenses"
    libraries = [f"*-linux-gnu/{file.name}" for file in (bundle / "lib/highwater").iterdir()]
    owners = run("dpkg-query", "--search", *libraries).stdout.splitlines()
    assert len(owners) == len(libraries) > 10
    headers = {"libcli11-dev", "nlohmann-json3-dev"}
    archives = {"libgrpc++-dev", "libgrpc-dev", "libabsl-dev", "libprotobuf-dev"}
    for package in {line.split(":")[0] for line in owners} | headers | archives:
        original = Path("/usr/share/doc", package, "copyright")
        assert (licences / f"{package}.txt").read_bytes() == original.read_bytes()
        assert package in (licences / "versions.txt").read_text()
    assert list(licences.glob("libboost*.txt"))
    assert "END OF TERMS" in (licences / "common-licenses/Apache-2.0").read_text()


def test_the_user_has_no_privileges(unpacked):
    lines = 'while read -r line; do echo "$line"; done < /proc/self/status'
    status = unpacked.run("sh", "-c", lines).stdout
    assert f"Uid:\t{USER}\t" in status
    assert "CapEff:\t0000000000000000" in status
    assert unpacked.run("sh", "-c", ": > /opt/file", check=False).returncode != 0


def test_a_cluster_carries_a_record_through_a_fault_and_serves_its_page(unpacked):
    with unpacked.cluster() as described:
        unpacked.run("highwater", "topic", "create", "orders")
        unpacked.run("highwater", "produce", "orders", stdin="2 pears\n")
        unpacked.run("highwater", "fault", "kill", "leader:orders/0")
        unpacked.run("highwater", "fault", "heal")
        read = unpacked.run("highwater", "consume", "orders", "--from-beginning", "--until-end")
        assert read.stdout == "2 pears\n"
        assert json.loads(unpacked.run("highwater", "audit", "--json").stdout)["verdict"] == "ok"
        assert 'id="partitions"' in http_text(described["control"].removeprefix("http://"), "/")


def test_tls_and_scram_need_nothing_of_the_hosts_openssl(unpacked):
    """Fedora's openssl.cnf, for one, names modules that the bundled OpenSSL does not have."""
    (unpacked.home / "openssl.cnf").write_text(
        "openssl_conf = init\nconfig_diagnostics = 1\n[init]\nproviders = providers\n"
        "[providers]\nabsent = absent\n[absent]\nactivate = 1\n"
    )
    script = """set -e
        highwater topic create orders >&2
        echo 2 pears | highwater produce orders --set sasl.mechanism=SCRAM-SHA-512 >&2
        highwater consume orders --from-beginning --until-end > secret.txt
    """
    up = "OPENSSL_CONF=/home/openssl.cnf highwater up --dir secure --port 0 --security sasl_ssl"
    unpacked.run("sh", "-c", f'{up} -- sh -c "$0"', script)
    assert (unpacked.home / "secret.txt").read_text() == "2 pears\n"
    logs = "".join(log.read_text() for log in unpacked.home.glob("secure/node-*/node.log"))
    assert "on listener SASL_SSL" in logs


def test_a_lesson_runs(unpacked):
    lesson = json.loads(unpacked.run("highwater", "lab", "acks-1", "--json").stdout)
    assert lesson["broken"]["lost"] > 0
    assert lesson["fixed"]["lost"] == 0


@pytest.mark.parametrize("security", [[], ["--security", "sasl_ssl"]], ids=["plain", "sasl_ssl"])
def test_chaos_finds_a_repeated_record(unpacked, security):
    (unpacked.home / "read.txt").unlink(missing_ok=True)
    options = ["--json", *security, "--feed", "orders:{id}", "--processed", "orders:read.txt"]
    options += ["--trial", "crash", "--service", f"reader={READER}"]
    done = unpacked.run("highwater", "chaos", *options, check=False)
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    assert report["failures"] == []
    assert {each["kind"] for each in report["findings"] if each["fails"]} == {"processed_twice"}


def test_a_service_gets_nothing_of_the_bundle(unpacked):
    look = 'export -p > seen; while read -r line; do echo "$line"; done < /proc/$$/maps >> seen'
    options = ["--faults", "none", "--duration", "1s", "--feed", "orders"]
    unpacked.run("highwater", "chaos", *options, "--", "sh", "-c", look, check=False)
    seen = (unpacked.home / "seen").read_text()
    assert "KAFKA_BOOTSTRAP_SERVERS" in seen
    assert "libc.so" in seen
    for leak in (UNPACKED, "export LD_", "export OPENSSL_", "export SSL_"):
        assert leak not in seen


def test_the_users_own_libraries_do_not_replace_the_bundled_ones(unpacked):
    (unpacked.home / "lib").mkdir()
    for name in ("libz.so.1", "libcrypto.so.3", "libgflags.so.2.2"):
        (unpacked.home / "lib" / name).write_text("Not a library")
    done = unpacked.run("sh", "-c", "LD_LIBRARY_PATH=/home/lib highwater --version")
    assert done.stdout == run(HIGHWATER, "--version").stdout
