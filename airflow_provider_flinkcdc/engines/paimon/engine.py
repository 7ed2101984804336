"""Paimon."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_provider_flinkcdc.engines.engine import Connector, Engine, Malformed
from airflow_provider_flinkcdc.engines.jars import HADOOP, Jar
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.locations import Location, folder_at
from airflow_provider_flinkcdc.model.tls import Tls

JARS = (
    Jar("Paimon", "org.apache.paimon:paimon-flink-1.20:1.3.1", java_class="org.apache.paimon.flink.FlinkCatalog"),
    HADOOP,
)


class Paimon(Engine):
    name = "paimon"
    target = "target:PaimonTarget"
    # They are its catalog's options.
    passes_extras_on = True
    connectors = (Connector("paimon", lambda address: {**address.options, "warehouse": address.host}, JARS, "type"),)
    holds_zero_dates = False

    def address(self, given: DatabaseAddress, extra: Mapping[str, Any]) -> DatabaseAddress:
        if not given.host:
            raise Malformed("its host must be the warehouse, such as `s3://lake/warehouse`")
        return replace(given, database=given.database or "default", user="", password="", tls=Tls())

    def location(self, address: DatabaseAddress) -> Location:
        return folder_at(address.host)

    def table_location(self, address: DatabaseAddress, table: str) -> Location:
        return self.location(address).in_warehouse(address.database, table)
