"""Real Highwater processes on loopback, and bounded ways to wait for them."""

import collections
import contextlib
import http.client
import json
import os
import select
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[3]
HIGHWATER = Path(os.environ.get("HIGHWATER_BUILD", ROOT / "build/release")).resolve() / "highwater"
SANITIZED = HIGHWATER.parent.name in ("sanitize", "threads")  # The presets.
KAFKA = ROOT / "tests/kafka"
BROKERS = [1, 2, 3]

T = TypeVar("T")


def run(
    *command: object, check: bool = True, timeout: float = 120, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout)
    if check and done.returncode != 0:
        shown = " ".join(word[:100] for word in words)
        output = done.stdout[-2000:] + done.stderr[-4000:]
        raise AssertionError(f"`{shown}` ended with status {done.returncode}:\n{output}")
    return done


def repeat_flag(flag: str, settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in (flag, f"{key}={value}")]


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what}")
        time.sleep(0.02)
    return value


def assert_stays(condition: Callable[[], object], what: str, seconds: float) -> None:
    """For showing that something does not happen, which no event can announce."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"it did not stay true that {what}"
        time.sleep(0.05)


def drop_from_page_cache(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


_recent_ports: collections.deque[int] = collections.deque(maxlen=1000)


def free_ports(count: int) -> list[int]:
    """None was given lately: an earlier caller may not have bound its ports yet."""
    ports: list[int] = []
    while len(ports) < count:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _recent_ports:
            _recent_ports.append(port)
            ports.append(port)
    return ports


def process_status(pid: int, field: str) -> int:
    """A number of /proc/PID/status. Sizes are in KiB."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[field].split()[0])


class Process:
    """Holds a process by descriptor, so a signal can never reach a later owner of its id."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._descriptor = os.pidfd_open(pid)

    def __del__(self) -> None:
        if hasattr(self, "_descriptor"):
            os.close(self._descriptor)

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._descriptor, number)

    def pause(self) -> None:
        """Waits for the stop, since other threads run on until one of them takes the signal."""
        self.signal(signal.SIGSTOP)

        def has_stopped() -> bool:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if "\nState:\tT" in Path(f"/proc/{self.pid}/status").read_text():
                    return True
            return self.has_ended()

        wait_for(has_stopped, f"process {self.pid} to stop")

    def has_ended(self, within: float = 0) -> bool:
        return bool(select.select([self._descriptor], [], [], within)[0])


class Cluster:
    """The nodes of one `highwater up` directory. `close` leaves none of them running."""

    def __init__(self, directory: Path) -> None:
        self.dir = directory
        self.processes: dict[int, Process] = {}
        self._absent: set[int] = set()  # Ended or paused on purpose.
        self._children: list[subprocess.Popen[bytes]] = []

    def up(self, *options: str, settings: Mapping[str, object] | None = None) -> None:
        """Creates the cluster or, if it exists, starts its dead nodes."""
        ports = [] if (self.dir / "cluster.json").exists() else ["--port", "0"]
        sets = repeat_flag("--set", settings or {})
        run(HIGHWATER, "up", "--detach", "--dir", self.dir, *ports, *options, *sets)
        self.processes = {node_id: Process(node["pid"]) for node_id, node in self.nodes.items()}
        self._absent.clear()

    def close(self) -> None:
        try:
            self.resume(*self._absent)
            if (self.dir / "cluster.json").exists():
                run(HIGHWATER, "down", "--dir", self.dir)
        finally:
            self.kill(*self.processes)
            for child in self._children:
                child.wait()

    @property
    def nodes(self) -> dict[int, Any]:
        return {node["id"]: node for node in self._description()["nodes"]}

    @property
    def bootstrap(self) -> str:
        return str(self._description()["bootstrap"])

    def live_brokers(self) -> dict[int, str]:
        return {
            node_id: node["kafka"]
            for node_id, node in self.nodes.items()
            if "broker" in node["roles"] and node_id not in self._absent
        }

    def status(self) -> Any:
        return json.loads(run(HIGHWATER, "status", "--json", "--dir", self.dir, check=False).stdout)

    @property
    def control(self) -> str:
        return str(self._description()["control"])

    def fault(self, words: str) -> Any:
        """Also takes note of the nodes that it ended, paused or started."""
        done = run(HIGHWATER, "fault", *shlex.split(words), "--dir", self.dir, "--json")
        for node in self.status()["nodes"]:
            if node["state"] in ("down", "paused"):
                self._absent.add(node["id"])
                continue
            self._absent.discard(node["id"])
            with contextlib.suppress(ProcessLookupError):  # The fault may have halted it by now.
                self.processes[node["id"]] = Process(node["pid"])
        return json.loads(done.stdout)

    def audit(self, *options: object) -> Any:
        done = run(HIGHWATER, "audit", "--dir", self.dir, "--json", *options, check=False)
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert done.returncode == {"ok": 0, "failed": 1, "inconclusive": 3}[report["verdict"]]
        return report

    def partition_status(self, topic: str, partition: int = 0) -> Any:
        partitions = self.status()["partitions"]
        return next(p for p in partitions if (p["topic"], p["partition"]) == (topic, partition))

    def kill(self, *node_ids: int) -> None:
        self._end(node_ids, signal.SIGKILL)

    def terminate(self, *node_ids: int) -> None:
        self._end(node_ids, signal.SIGTERM)

    def pause(self, *node_ids: int) -> None:
        self._absent.update(node_ids)
        for node_id in node_ids:
            self.processes[node_id].pause()

    def resume(self, *node_ids: int) -> None:
        self._absent.difference_update(node_ids)
        for node_id in node_ids:
            self.processes[node_id].signal(signal.SIGCONT)

    def start(self, node_id: int) -> None:
        """Starts one dead node, as an operator would, and waits until it is ready."""
        node = self.nodes[node_id]
        child = start_node(Path(node["properties"]))
        self._children.append(child)
        self.processes[node_id] = Process(child.pid)
        self._absent.discard(node_id)
        wait_for(lambda: answers_ok(node["http"], "/ready"), f"node {node_id} to be ready")

    def crashed(self) -> list[int]:
        """The nodes that ended without being told to."""
        present = (node_id for node_id in self.processes if node_id not in self._absent)
        return [node_id for node_id in present if self.processes[node_id].has_ended()]

    def segments(self, node_id: int, topic: str, partition: int = 0) -> list[Path]:
        return sorted(Path(self.nodes[node_id]["log_dir"], f"{topic}-{partition}").glob("*.log"))

    def stored(self, node_id: int, topic: str, partition: int = 0) -> bytes:
        return b"".join(path.read_bytes() for path in self.segments(node_id, topic, partition))

    def await_identical_replicas(self, topic: str, partition: int = 0) -> bytes:
        """Returns the bytes of the log, once they are the same on every live broker."""

        def identical() -> set[bytes] | None:
            logs = {self.stored(broker, topic, partition) for broker in self.live_brokers()}
            return logs if len(logs) == 1 else None

        [log] = wait_for(identical, f"identical replicas of {topic}/{partition}")
        assert log, f"{topic}/{partition} has no stored batches"
        return log

    def log(self, node_id: int) -> str:
        return Path(self.nodes[node_id]["properties"]).with_name("node.log").read_text()

    def log_tails(self, lines: int = 30) -> str:
        return "\n".join(
            "\n".join([f"--- {path}", *path.read_text(errors="replace").splitlines()[-lines:]])
            for path in sorted(self.dir.glob("node-*/*.log"))
        )

    def _description(self) -> Any:
        return json.loads((self.dir / "cluster.json").read_text())

    def _end(self, node_ids: tuple[int, ...], number: signal.Signals) -> None:
        self._absent.update(node_ids)
        for node_id in node_ids:
            self.processes[node_id].signal(number)
        for node_id in node_ids:
            assert self.processes[node_id].has_ended(within=30), f"node {node_id} is still running"


class KafkaCluster(Cluster):
    """Three Apache Kafka brokers, for a test that must hold for both systems."""

    # Only to make the run shorter.
    _SETTINGS = (
        ("group.initial.rebalance.delay.ms", 0),
        ("offsets.topic.num.partitions", 6),
        ("transaction.state.log.num.partitions", 6),
    )

    def up(self, *options: str, settings: Mapping[str, object] | None = None) -> None:
        sets = repeat_flag("--set", {**dict(self._SETTINGS), **(settings or {})})
        run(KAFKA, "up", "--dir", self.dir, *options, *sets, timeout=900)
        self.processes = {node_id: Process(node["pid"]) for node_id, node in self.nodes.items()}
        self._absent.clear()

    def start(self, node_id: int) -> None:
        """Kafka's script starts all the dead nodes, so this must be the only one."""
        assert self._absent == {node_id}
        self.up()

    def close(self) -> None:
        self.kill(*self.processes)


SYSTEMS = {"highwater": Cluster, "kafka": KafkaCluster}


def start_node(properties: Path, *options: str) -> subprocess.Popen[bytes]:
    """Runs `highwater node`, with its output in node.log beside its settings."""
    with properties.with_name("node.log").open("ab") as log:
        command = [str(HIGHWATER), "node", str(properties), *options]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def answers_ok(address: str, path: str) -> bool:
    host, port = address.rsplit(":", 1)
    with (
        contextlib.suppress(OSError, http.client.HTTPException),
        contextlib.closing(http.client.HTTPConnection(host, int(port), timeout=2)) as connection,
    ):
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False
