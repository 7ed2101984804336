"""What a check has learnt of one pair. Its size does not grow with the number of differences."""

from __future__ import annotations

from collections import Counter

from airflow_provider_flinkcdc.checks.diagnose import Diagnosis
from airflow_provider_flinkcdc.checks.pair import Finding, Pair, Sighting
from airflow_provider_flinkcdc.engines.sql.dialect import Cell
from airflow_provider_flinkcdc.ledger.journal import Suspects
from airflow_provider_flinkcdc.model.verdicts import Difference, Key

EXAMPLES_OF_A_KIND = 10
SHOWN_LENGTH = 200


class Tally:
    def __init__(self, pair: Pair, earlier: Suspects | None, *, keep: int, show_values: bool) -> None:
        self.pair = pair
        self.notes = list(pair.notes)
        self.kinds: Counter[str] = Counter()
        self.by_column: Counter[str] = Counter()
        self.tolerated: Counter[str] = Counter()
        self.examples: list[Difference] = []
        self.confirmed: list[Key] = []
        self.diagnosis = Diagnosis(pair)
        self._key_columns = tuple(column.name for column in pair.source.key)
        if earlier and earlier.key_columns != self._key_columns:
            earlier = Suspects(key_columns=self._key_columns, incomplete=True)
        self.uncleared = dict.fromkeys(earlier.keys if earlier else ())
        """Earlier suspects that have not been seen equal."""
        self.has_unnamed_suspects = bool(earlier and earlier.incomplete)
        self.vanished: set[Key] = set()
        """Keys that were found on neither side, and are not yet shown to be gone."""
        self.unfindable = 0
        """Rows that a scan sees, and a lookup of their key does not."""
        self.asked: set[Key] = set()
        """Keys that were looked up before any scan, which therefore skips them."""
        self.drawn: set[Key] = set()
        """The uniform sample, on which alone the bound rests."""
        self.trials = 0
        """How many of `drawn` came from the source. The rest can only reveal extra rows."""
        self.looked_at = 0
        self.unsettled = 0
        self.unsettled_asked: set[Key] = set()
        self.rows: tuple[int, int] | None = None
        """Each side's count, where all of it was read."""
        self.covered = False
        """Every row was compared."""
        self.finished = False
        self._keep = keep
        self._show_values = show_values

    @property
    def differences(self) -> int:
        return self.kinds.total()

    def suspects(self, *, saw_every_row: bool) -> Suspects:
        # Once every row has been seen, any other lies outside the declared `where`, and nothing would ever clear it.
        uncleared = [key for key in self.uncleared if not saw_every_row or key in self.unsettled_asked]
        keys = tuple(dict.fromkeys((*self.confirmed, *uncleared)))
        overflowed = self.differences > len(self.confirmed) or len(keys) > 2 * self._keep
        incomplete = overflowed or (self.has_unnamed_suspects and not saw_every_row)
        return Suspects(key_columns=self._key_columns, keys=keys[: 2 * self._keep], incomplete=incomplete)

    def judge(self, sighting: Sighting, *, first: bool = False) -> Finding | None:
        """What is still in question. A row seen equal once is cleared. `first` if no lookup has found it yet."""
        if not sighting.in_scope:
            return None
        if first and not (sighting.source or sighting.target or self.pair.has_integer_key):
            self.vanished.add(sighting.key)
            return None
        finding = self.pair.judge(sighting, lambda name: self.tolerated.update([name]))
        if finding is None:
            self.clear(sighting.key)
        return finding

    def clear(self, key: Key) -> None:
        self.uncleared.pop(key, None)

    def give_up(self, key: Key) -> None:
        self.unsettled += 1
        if key in self.asked:
            self.unsettled_asked.add(key)

    def confirm(self, key: Key, finding: Finding) -> None:
        self.kinds[finding.kind] += 1
        for name in finding.cells:
            self.by_column[name] += 1
        self.diagnosis.add(key, finding)
        if len(self.confirmed) < self._keep:
            self.confirmed.append(key)
        if self.kinds[finding.kind] <= EXAMPLES_OF_A_KIND:
            shown = finding.cells if self._show_values else {}
            values = {name: (_shown(source), _shown(target)) for name, (source, target) in shown.items()}
            self.examples.append(
                Difference(key=key, kind=finding.kind, columns=tuple(finding.cells), values=values or None)
            )


def _shown(cell: Cell) -> str | None:
    if cell is None:
        return None
    text = f"0x{cell[:SHOWN_LENGTH].hex()}" if isinstance(cell, bytes) else cell
    return text if len(text) <= SHOWN_LENGTH else text[:SHOWN_LENGTH] + "…"
