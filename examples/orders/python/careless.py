"""The same service with six common mistakes. It works until something fails.

Usage: careless.py place [SECONDS] | ship | export

MISTAKE=NAME in the environment leaves only that one of them in.
"""

import contextlib
import json
import os
import sys
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

import shop

MISTAKES = [
    "acks-1",
    "ignored-errors",
    "no-idempotence",
    "early-commit",
    "swallowed-exception",
    "no-deduplication",
]


def makes(mistake: str) -> bool:
    chosen = os.environ.get("MISTAKE", mistake)
    if chosen not in MISTAKES:
        sys.exit(f"MISTAKE is one of {', '.join(MISTAKES)}")
    return chosen == mistake


def place(seconds: str = "20") -> None:
    database = shop.open_database()
    producer = Producer(
        {
            "bootstrap.servers": shop.BROKERS,
            "acks": 1 if makes("acks-1") else "all",
            "enable.idempotence": not (makes("acks-1") or makes("no-idempotence")),
        }
    )
    confirmed: list[str] = []

    def send(order_id: str, order: bytes) -> None:
        producer.produce(shop.TOPIC, order, order_id, on_delivery=partial(done, order_id, order))

    def done(order_id: str, order: bytes, error: KafkaError | None, _: Message) -> None:
        if error and not makes("ignored-errors"):
            send(order_id, order)
        else:
            confirmed.append(order_id)

    for order_id, order in shop.arriving_orders(float(seconds)):
        send(order_id, order)
        producer.poll(0)
        if len(confirmed) >= 50:
            shop.tell_customers(database, confirmed)
    while len(producer) > 0:
        producer.flush()
    shop.tell_customers(database, confirmed)


def ship() -> None:
    database = shop.open_database()
    consumer = Consumer(
        {
            "bootstrap.servers": shop.BROKERS,
            "group.id": "shipping",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "topic.metadata.refresh.interval.ms": 5000,
        }
    )

    def commit(message: Message) -> None:
        with contextlib.suppress(KafkaException):
            consumer.commit(message=message, asynchronous=False)

    consumer.subscribe([shop.TOPIC])
    while not shop.stopping.is_set():
        message = consumer.poll(0.2)
        if message is None or message.error():
            continue
        if makes("early-commit"):
            commit(message)
        order = json.loads(message.value() or "")
        try:
            shop.check_payment()
        except shop.PaymentProviderBusyError:
            if not makes("swallowed-exception"):
                consumer.seek(shop.place_of(message))
            continue
        with database:
            mark = database.execute("INSERT OR IGNORE INTO handled VALUES (?)", [order["id"]])
            if mark.rowcount == 1 or makes("no-deduplication"):
                database.execute(
                    "INSERT INTO shipments VALUES (?, ?)", [order["id"], order["item"]]
                )
        if not makes("early-commit"):
            commit(message)
    consumer.close()


if __name__ == "__main__":
    {"place": place, "ship": ship, "export": shop.export}[sys.argv[1]](*sys.argv[2:])
