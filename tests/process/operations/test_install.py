"""Highwater outside its checkout. The projects are those of docs/install.md and docs/client.md."""

import json
import re
import shutil

import pytest

from commands import Commands
from harness import HIGHWATER, ROOT, run
from installed import install

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

NOT_FOR_THE_CLIENT = "gRPC Protobuf RocksDB CLI11 spdlog nlohmann_json prometheus-cpp GTest"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def write_project(folder, cmake_lists, bootstrap):
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(cmake_lists)
    program = blocks("client.md", "cpp")[0]
    (folder / "main.cc").write_text(program.replace("localhost:9092", bootstrap))
    return folder


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with install(tmp_path_factory.mktemp("package")) as installed:
        yield installed


@pytest.fixture(scope="module")
def bootstrap(installed):
    with installed.cluster() as described:
        yield described["bootstrap"]


def read_all(installed, topic):
    return installed.run("highwater", "consume", topic, "--from-beginning", "--until-end").stdout


def test_the_package_has_the_programs_version(installed):
    [package] = installed.home.parent.glob("*.deb")
    version = run("dpkg-deb", "--field", package, "Version").stdout
    assert installed.run("highwater", "--version").stdout == f"highwater {version}"
    assert "librocksdb" in run("dpkg-deb", "--field", package, "Depends").stdout
    contents = run("dpkg-deb", "--contents", package).stdout
    for linked_in in ("libgrpc-dev", "libabsl-dev", "libprotobuf-dev"):
        assert f"share/doc/highwater/licenses/{linked_in}.txt" in contents


@pytest.mark.usefixtures("bootstrap")
def test_a_cluster_carries_a_record_through_a_fault(installed):
    installed.run("highwater", "topic", "create", "greetings")
    installed.run("highwater", "produce", "greetings", stdin="hello\n")
    installed.run("highwater", "fault", "kill", "leader:greetings/0")
    assert read_all(installed, "greetings") == "hello\n"
    installed.run("highwater", "fault", "heal")


def test_a_lesson_runs(installed):
    lesson = json.loads(installed.run("highwater", "lab", "acks-1", "--json").stdout)
    assert lesson["broken"]["lost"] > 0
    assert lesson["fixed"]["lost"] == 0


@pytest.mark.parametrize(
    "shell",
    [
        ("bash", "-c", ". /usr/share/bash-completion/completions/highwater; complete -p highwater"),
        ("zsh", "-fc", "autoload compinit; compinit -uD; echo $_comps[highwater]"),
        ("fish", "-c", "complete -C 'highwater ' >/dev/null; complete -c highwater"),
    ],
    ids=lambda shell: shell[0],
)
def test_each_shell_finds_its_completion(installed, shell):
    assert "_highwater" in installed.run(*shell).stdout


def test_a_project_builds_against_the_installed_client(installed, bootstrap):
    with_patterns = """
        add_executable(send_orders examples/send_orders.cc every_header.cc)
        target_include_directories(send_orders PRIVATE .)
        target_link_libraries(send_orders PRIVATE Highwater::patterns)
    """
    cmake_lists = blocks("install.md", "cmake")[0] + with_patterns
    project = write_project(installed.home / "shop", cmake_lists, bootstrap)
    shutil.copytree(ROOT / "examples", project / "examples", ignore=lambda *_: ["orders"])
    headers = installed.run("find", "/usr/include/highwater", "-type", "f", "-printf", "%P\n")
    includes = [f'#include "{header}"\n' for header in headers.stdout.split()]
    (project / "every_header.cc").write_text("".join(includes))
    installed.run("cmake", "-G", "Ninja", "-S", project, "-B", "build")
    installed.run("cmake", "--build", "build", "--parallel", 1)

    installed.run("highwater", "topic", "create", "orders")
    installed.run("build/shop")
    assert read_all(installed, "orders") == "2 pears\n"
    installed.run("build/send_orders", bootstrap, "orders", "outbox", stdin="anna 7\n")
    assert len(read_all(installed, "orders").splitlines()) == 2


def test_an_installed_tree_can_be_moved_and_names_what_it_lacks(tmp_path):
    run("cmake", "--install", HIGHWATER.parent, "--prefix", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    run(moved / "bin/highwater", "--version")

    def configure(name, wanted):
        cmake_lists = blocks("install.md", "cmake")[0].replace("0.1 REQUIRED", wanted)
        project = write_project(tmp_path / name, cmake_lists, "")
        options = (f"-DCMAKE_PREFIX_PATH={moved}", "-DCMAKE_DISABLE_FIND_PACKAGE_RocksDB=ON")
        return run("cmake", "-S", project, "-B", project / "build", *options, check=False)

    assert configure("client", "REQUIRED COMPONENTS client").returncode == 0
    assert "'patterns' is missing" in configure("patterns", "REQUIRED COMPONENTS patterns").stderr
    assert 'version "9.0"' in configure("newer", "9.0 REQUIRED").stderr


def test_a_project_fetches_the_client_from_a_git_url(cluster, tmp_path):
    origin = tmp_path / "highwater"  # A copy, so that uncommitted changes are tested too.
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns("build", ".*", "node_modules"))
    git = ("git", "-C", origin, "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for words in ("init --initial-branch=main", "add .", "commit --message=Copy"):
        run(*git, *words.split())
    found, fetched = blocks("install.md", "cmake")
    fetched = re.sub(r"https://\S+", origin.as_uri(), fetched)
    cmake_lists = re.sub(r"find_package.*\n", fetched, found)
    project = write_project(tmp_path / "shop", cmake_lists, cluster.bootstrap)

    build = project / "build"
    options = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in NOT_FOR_THE_CLIENT.split()]
    options += ["-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_CXX_FLAGS=-Werror"]
    options += ["-DCMAKE_UNITY_BUILD=ON"]  # Only to make the run shorter.
    run("cmake", "-G", "Ninja", "-S", project, "-B", build, *options)
    run("cmake", "--build", build, "--parallel", 1, timeout=1200)

    compiled = json.loads((build / "compile_commands.json").read_text())
    [own] = [each["command"] for each in compiled if "/shop.dir/" in each["file"]]
    flags = {word for word in own.split() if word.startswith("-")}
    assert flags == {"-Werror", "-std=gnu++23", "-DFMT_SHARED", "-isystem", "-o", "-c"}
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()

    hw = Commands(cluster)
    hw("topic", "create", "orders")
    run(build / "shop")
    assert hw.read_all("orders") == b"2 pears\n"
