"""What both versions of the order service share: a database, customers and a payment provider."""

import json
import os
import random
import signal
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Message, TopicPartition

BROKERS = os.environ["KAFKA_BOOTSTRAP_SERVERS"]
FOLDER = Path(os.environ.get("SHOP_DIR", "."))
TOPIC = "orders"
ORDERS_PER_SECOND = 200

stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())


def open_database() -> sqlite3.Connection:
    database = sqlite3.connect(FOLDER / "shop.db", timeout=60)
    database.executescript("""
        PRAGMA synchronous = OFF;  -- Enough to survive a crash of the process.
        CREATE TABLE IF NOT EXISTS accepted (order_id TEXT PRIMARY KEY);
        CREATE TABLE IF NOT EXISTS handled (order_id TEXT PRIMARY KEY);
        CREATE TABLE IF NOT EXISTS shipments (order_id TEXT, item TEXT);
    """)
    return database


def arriving_orders(seconds: float) -> Iterator[tuple[str, bytes]]:
    began = time.monotonic()
    for number in range(int(seconds * ORDERS_PER_SECOND)):
        if stopping.wait(began + number / ORDERS_PER_SECOND - time.monotonic()):
            return
        order = {"id": f"order-{number}", "item": random.choice(["pears", "plums", "figs"])}
        yield order["id"], json.dumps(order).encode()


def tell_customers(database: sqlite3.Connection, order_ids: list[str]) -> None:
    with database:
        database.executemany("INSERT INTO accepted VALUES (?)", [(one,) for one in order_ids])
    order_ids.clear()


def place_of(message: Message) -> TopicPartition:
    return TopicPartition(TOPIC, message.partition() or 0, message.offset() or 0)


class PaymentProviderBusyError(Exception):
    pass


def check_payment() -> None:
    """Fails now and then, as another company's service does."""
    time.sleep(0.001)
    if random.random() < 0.005:
        raise PaymentProviderBusyError


def export() -> None:
    """The files for `--sent` and `--processed`."""
    database = open_database()
    for name, table in [("sent.txt", "accepted"), ("processed.txt", "shipments")]:
        rows = database.execute(f"SELECT order_id FROM {table}")
        (FOLDER / name).write_text("".join(f"{order_id}\n" for (order_id,) in rows))
