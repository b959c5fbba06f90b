"""An order service that neither loses an order nor ships one twice.

Usage: careful.py place [SECONDS] | ship | export
"""

import contextlib
import json
import sys
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

import shop


def place(seconds: str = "20") -> None:
    database = shop.open_database()
    # Idempotence brings acks=all with it, and makes the client's own retries safe.
    producer = Producer({"bootstrap.servers": shop.BROKERS, "enable.idempotence": True})
    confirmed: list[str] = []

    def send(order_id: str, order: bytes) -> None:
        producer.produce(shop.TOPIC, order, order_id, on_delivery=partial(done, order_id, order))

    # A customer hears that an order is accepted only once the broker has said so.
    def done(order_id: str, order: bytes, error: KafkaError | None, _: Message) -> None:
        if error:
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
            # If a broker dies as the consumer starts, it may not join before the next refresh.
            "topic.metadata.refresh.interval.ms": 5000,
        }
    )
    consumer.subscribe([shop.TOPIC])
    while not shop.stopping.is_set():
        message = consumer.poll(0.2)
        if message is None or message.error():
            continue
        order = json.loads(message.value() or "")
        try:
            shop.check_payment()
        except shop.PaymentProviderBusyError:
            # The next poll would bring the next order, and the next commit would pass this one.
            consumer.seek(shop.place_of(message))
            continue
        # The mark and the effect are one transaction, so a repeat finds both or neither.
        with database:
            mark = database.execute("INSERT OR IGNORE INTO handled VALUES (?)", [order["id"]])
            if mark.rowcount == 1:
                database.execute(
                    "INSERT INTO shipments VALUES (?, ?)", [order["id"], order["item"]]
                )
        # The commit comes last. If it fails, the order only comes again.
        with contextlib.suppress(KafkaException):
            consumer.commit(message=message, asynchronous=False)
    consumer.close()


if __name__ == "__main__":
    {"place": place, "ship": ship, "export": shop.export}[sys.argv[1]](*sys.argv[2:])
