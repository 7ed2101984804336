"""Kafka."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from airflow_provider_flinkcdc.engines.certificates import own_authorities
from airflow_provider_flinkcdc.engines.connectors import refuse_overrides, server
from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Options
from airflow_provider_flinkcdc.engines.jars import Jar
from airflow_provider_flinkcdc.engines.kafka.sasl import SASL, is_sasl, read_sasl
from airflow_provider_flinkcdc.engines.security_extras import (
    ENCRYPTED,
    NAME_CHECKED,
    NAME_UNCHECKED,
    PLAIN,
    UNVERIFIED,
    VERIFIED,
    switch,
)
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.locations import Location, first_server
from airflow_provider_flinkcdc.model.tls import TlsMode

KAFKA = Jar("the Kafka connector", "org.apache.flink:flink-sql-connector-kafka:3.2.0-1.19", connector="upsert-kafka")

_SECURITY = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"
_TRUST = "properties.ssl.truststore."
_NAME_CHECK = "ssl.endpoint.identification.algorithm"


def kafka_properties(address: DatabaseAddress, *, for_flink: bool) -> Options:
    """Those that Java's client and librdkafka share."""
    listed = "" if for_flink and address.flink_host else address.options.get("bootstrap.servers")
    own = server(address) if for_flink else f"{address.host}:{address.port}"
    protocol = ("SASL_" if address.user else "") + ("SSL" if address.tls.is_required else "PLAINTEXT")
    properties = {"bootstrap.servers": listed or own, "security.protocol": protocol}
    if address.user:
        properties["sasl.mechanism"] = address.options.get("sasl.mechanism", "PLAIN")
    return properties


def _tls(address: DatabaseAddress) -> dict[str, str]:
    properties = {_NAME_CHECK: ""} if address.tls.mode is TlsMode.VERIFY_CA else {}
    if authorities := own_authorities(address):
        on_one_line = " ".join("".join(authorities).split())
        properties |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": on_one_line}
    return properties


def _options(address: DatabaseAddress) -> Options:
    properties = kafka_properties(address, for_flink=True) | _tls(address)
    if address.user:
        module = "plain.PlainLoginModule" if properties["sasl.mechanism"] == "PLAIN" else "scram.ScramLoginModule"
        user, password = (re.sub(r'(["\\])', r"\\\1", text) for text in (address.user, address.password))
        properties["sasl.jaas.config"] = f'{_SECURITY}.{module} required username="{user}" password="{password}";'
    return {f"properties.{name}": value for name, value in properties.items()}


class Kafka(Engine):
    name = "kafka"
    target = "target:KafkaTarget"
    optional_driver = "confluent_kafka"
    default_port = 9092
    tls_modes = (TlsMode.OFF, TlsMode.VERIFY_CA, TlsMode.VERIFY_FULL)
    tls_extras: ClassVar = {
        "security.protocol": {"plaintext": PLAIN, "ssl": ENCRYPTED, "sasl_plaintext": PLAIN, "sasl_ssl": ENCRYPTED},
        _NAME_CHECK: {"https": NAME_CHECKED, "none": NAME_UNCHECKED},
        "enable.ssl.certificate.verification": switch(VERIFIED, UNVERIFIED),
    }
    login_extras = SASL
    connectors = (Connector("kafka", _options, (KAFKA,)), Connector("upsert-kafka", _options, (KAFKA,)))

    def address(self, given: DatabaseAddress, extra: Mapping[str, Any]) -> DatabaseAddress:
        user, password, mechanism = read_sasl(given.user, given.password, extra)
        options = {name: value for name, value in given.options.items() if not is_sasl(name)} | mechanism
        # Airflow's own Kafka connections have only these.
        host = given.host or options.get("bootstrap.servers", "").split(",")[0].rpartition(":")[0]
        return super().address(replace(given, host=host, user=user, password=password, options=options), extra)

    def location(self, address: DatabaseAddress) -> Location:
        return Location(self.name, first_server(kafka_properties(address, for_flink=False)["bootstrap.servers"]))

    def script_options(self, connector: Connector, address: DatabaseAddress, own: Options, by_our_jar: bool) -> Options:
        options = connector.options(address)
        refuse_overrides(address, {f"properties.{_NAME_CHECK}": "https", **options}, own, {})
        # Kafka refuses to have two trust stores.
        has_its_own = any(name.startswith(_TRUST) for name in own)
        return {name: value for name, value in options.items() if not (has_its_own and name.startswith(_TRUST))}
