"""A replication slot."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_provider_flinkcdc.engines.sql.database import Database, Row
from airflow_provider_flinkcdc.model.advice import RESYNC
from airflow_provider_flinkcdc.model.errors import Unreachable


@dataclass(frozen=True)
class ReplicationSlot:
    database: Database
    name: str

    def ensure(self) -> None:
        if self._ask("wal_status") == [("lost",)]:
            self.drop()
        if not self._ask("1"):
            self.database.rows("SELECT 1 FROM pg_create_logical_replication_slot(%s, 'pgoutput')", [self.name])

    def mark(self) -> str | None:
        slot = self._ask("active, confirmed_flush_lsn - '0/0'")
        return next((None if active else str(position or "") for active, position in slot), "")

    def restore_fault(self, mark: str | None) -> str | None:
        """The server starts from the slot's position, whatever older one a reader asks for."""
        slot = self._ask("wal_status, confirmed_flush_lsn - '0/0'")
        if not slot or slot[0][0] == "lost":
            why = "the server has given up its WAL" if slot else "it has been dropped"
        elif mark is None or (mark and slot[0][1] > int(mark)):
            why = "it has passed that point"
        else:
            return None
        return f"The slot {self.name} does not hold the changes since the stream's saved state: {why}"

    def held_bytes(self) -> int | None:
        held = self._ask("pg_current_wal_lsn() - restart_lsn")
        return int(held[0][0]) if held and held[0][0] is not None else None

    def shortage(self) -> str | None:
        """Once it holds more than half of the WAL that it may."""
        for status, held, left in self._ask("wal_status, pg_current_wal_lsn() - restart_lsn, safe_wal_size"):
            if status == "lost":
                return f"The server has given up the WAL of the slot {self.name}. {RESYNC}"
            if held is not None and left is not None and held > left:
                return (
                    f"The slot {self.name} holds {held / 2**20:,.0f} MB of WAL, and loses it after"
                    f" {max(left, 0) / 2**20:,.0f} MB more. Let the stream catch up, or raise `max_slot_wal_keep_size`."
                )
        return None

    def drop(self) -> None:
        if self.mark() is None:
            raise Unreachable(f"the slot {self.name} of {self.database.address} is still being read")
        self._ask("pg_drop_replication_slot(slot_name)")

    def _ask(self, what: str) -> list[Row]:
        return self.database.rows(f"SELECT {what} FROM pg_replication_slots WHERE slot_name = %s", [self.name])
