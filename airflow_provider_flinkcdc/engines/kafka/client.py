"""The few things that the provider asks of Kafka itself."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic  # type: ignore[attr-defined]

from airflow_provider_flinkcdc.engines.certificates import ca_file
from airflow_provider_flinkcdc.engines.kafka.engine import kafka_properties
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from airflow_provider_flinkcdc.model.secrets import redact
from airflow_provider_flinkcdc.model.tls import TlsMode

_SECONDS = 15
_READING = {
    "group.id": "flinkcdc",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 10,
}
# Its failures are raised, and would otherwise be printed as well, many times a second.
_quiet = logging.getLogger(__name__)
_quiet.addHandler(logging.NullHandler())
_quiet.propagate = False


class KafkaClient:
    def __init__(self, address: DatabaseAddress) -> None:
        self._address = address

    def cluster(self) -> tuple[str, dict[str, list[int]]]:
        """Its id, and each topic's partitions."""
        with self._translating():
            found = self._admin.list_topics(timeout=_SECONDS)
        return found.cluster_id, {name: list(topic.partitions) for name, topic in found.topics.items()}

    def setting(self, topic: str, name: str) -> str:
        with self._translating():
            (answer,) = self._admin.describe_configs([ConfigResource("topic", topic)]).values()
            return str(answer.result()[name].value)

    def create(self, topic: str, partitions: int | None, config: dict[str, str]) -> None:
        with self._translating(unless=KafkaError.TOPIC_ALREADY_EXISTS):
            self._admin.create_topics([NewTopic(topic, partitions or -1, config=config)])[topic].result()

    def read(self, topic: str, positions: dict[int, int]) -> Iterator[Any]:
        """The messages from `positions` up to the topic's present end."""
        with self._translating(), closing(Consumer(self._config | _READING)) as consumer:
            places = (TopicPartition(topic, partition) for partition in self.cluster()[1].get(topic, ()))
            spans = {place.partition: consumer.get_watermark_offsets(place, _SECONDS) for place in places}
            starts = {partition: max(positions.get(partition, 0), low) for partition, (low, _) in spans.items()}
            ends = {partition: high for partition, (_, high) in spans.items() if high > starts[partition]}
            consumer.assign([TopicPartition(topic, partition, starts[partition]) for partition in ends])
            heard_at = time.monotonic()
            while ends:
                message: Any = consumer.poll(1)
                if message is None:
                    if time.monotonic() - heard_at > _SECONDS:
                        raise Unreachable(f"{self._address} has stopped sending the topic {topic}.")
                    continue
                heard_at, error = time.monotonic(), message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if not error:
                    yield message
                    positions[message.partition()] = message.offset() + 1
                if error or message.offset() + 1 >= ends.get(message.partition(), 0):
                    ends.pop(message.partition(), None)

    def write(self, topic: str, messages: Iterable[tuple[int, bytes, bytes | None]]) -> None:
        """Each is a partition, a key and a value."""
        errors: list[Any] = []
        with self._translating():
            producer = Producer(self._config | {"enable.idempotence": True, "message.timeout.ms": _SECONDS * 1000})
            for partition, key, value in messages:
                producer.produce(topic, value, key, partition, on_delivery=lambda error, _: errors.append(error))
            # It waits for each to arrive or to time out, so that none lands after the stream has resumed.
            producer.flush()
            for error in filter(None, errors):
                raise KafkaException(error)

    @cached_property
    def _config(self) -> dict[str, Any]:
        address = self._address
        login = {"sasl.username": address.user, "sasl.password": address.password} if address.user else {}
        trust = {"ssl.ca.location": ca_file(address)} if address.tls.verifies else {}
        trust["ssl.endpoint.identification.algorithm"] = "none" if address.tls.mode is TlsMode.VERIFY_CA else "https"
        return {**kafka_properties(address, for_flink=False), **login, **trust, "logger": _quiet}

    @cached_property
    def _admin(self) -> Any:
        """A refused certificate or login is told only to a callback. The request itself just times out."""
        errors: list[Any] = []
        listening: dict[str, Any] = {"error_cb": errors.append}
        admin = AdminClient(self._config | listening)
        if not (self._address.user or self._address.tls.is_required):
            return admin
        for seconds in (0.5, 2, 4, 8):
            with suppress(KafkaException):
                admin.list_topics(timeout=seconds)
                return admin
            admin.poll(0)
            for error in errors:
                if error.code() == KafkaError._AUTHENTICATION or "certificate verify failed" in error.str():
                    raise Rejected(self._message(error))
        raise KafkaException(errors[0] if errors else KafkaError(KafkaError._TIMED_OUT))

    def _message(self, error: Any) -> str:
        return redact(f"{self._address}: {error.str()}", [self._address.password])

    @contextmanager
    def _translating(self, unless: int | None = None) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() != unless:
                # The client's own codes are negative, and the broker's positive.
                raise (Unreachable if error.code() < 0 or error.retriable() else Rejected)(
                    self._message(error)
                ) from None
