"""Comparisons of two tables, with no stream between them."""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from benchmarks import peers
from benchmarks.case import ABOUT_THREE_SECONDS, Bench, Contest, case
from benchmarks.data import ROWS, Key, equal_copies, key_of, planted
from benchmarks.database import Pair
from benchmarks.errors import BenchmarkError
from benchmarks.ours import Mirror, expect
from benchmarks.results import Limit, Ratio, Run

_SAMPLE = 3000
_PEER_LIMIT = 120


def scattered_keys(rows: int, key: Key = "integer") -> list[str]:
    return [key_of(number, key) for number in random.Random(1).sample(range(1, rows + 1), 100)]


def full_check(bench: Bench, pair: Pair, rows: int, keys: Collection[str] | None) -> Run:
    """`keys` are those that differ; None stands for all."""
    wrong = rows if keys is None else len(keys)
    run, answer = Mirror(bench, pair).ask("check", "--full", exit_codes=[3 if wrong else 0])
    (table,) = answer["tables"]
    expected = {"compared": rows, "different": wrong, "missing": 0, "extra": 0, "unsettled": 0}
    expect("The check's counts", {name: table[name] for name in expected}, expected)
    if keys is not None:
        expect("Examples that were not planted", {each["key"][0] for each in table["examples"]} - set(keys), set())
    return run


def _sampled_check(bench: Bench, pair: Pair) -> Run:
    run, answer = Mirror(bench, pair).ask("check", "--sample", str(_SAMPLE))
    (table,) = answer["tables"]
    if table["compared"] < _SAMPLE:
        raise BenchmarkError(f"The check compared {table['compared']:,} rows of the {_SAMPLE:,} asked for.")
    return run


def _finding(keys: Collection[str], compare: Callable[[], tuple[Run, set[str]]]) -> Run:
    """A peer may overlook a few differences, which is reported. More would mean that it did not do the work."""
    run, found = compare()
    if run.cut_short:
        return run
    expect("Keys that were found, and not planted", found - set(keys), set())
    missed = len(keys) - len(found)
    if missed > len(keys) / 10:
        raise BenchmarkError(f"The peer missed {missed} of {len(keys)} differences.")
    return run.noting({"differences missed": missed}) if keys else run


def _beside_peers(bench: Bench, rows: int, keys: Sequence[str], targets: Sequence[Ratio]) -> Iterator[Contest]:
    pair = equal_copies(bench.servers, rows)
    with planted(pair, keys):
        yield Contest(
            f"{rows:,} rows",
            {"ours": partial(full_check, bench, pair, rows, keys)},
            {
                "reladiff": partial(_finding, keys, partial(peers.reladiff, pair)),
                "pt-table-sync": partial(_finding, keys, partial(peers.pt_table_sync, pair)),
            },
            targets,
        )


def _samples(bench: Bench, rows: int, key: Key, targets: Sequence[Ratio | Limit]) -> Contest:
    sides = {
        side: partial(_sampled_check, bench, equal_copies(bench.servers, size, key))
        for side, size in (("tenfold", 10 * rows), ("usual", rows))
    }
    return Contest(f"{_SAMPLE:,} rows of {rows:,}, and of {10 * rows:,}", sides, targets=targets)


@case
def compare_equal(bench: Bench) -> Iterator[Contest]:
    """Full comparison of equal tables."""
    target = Ratio(side="ours", beside=["reladiff", "pt-table-sync"], at_most=1 / 1.5)
    yield from _beside_peers(bench, bench.scaled(ROWS), [], [target])


@case
def compare_scattered(bench: Bench) -> Iterator[Contest]:
    """Full comparison with 100 scattered differences."""
    rows = bench.scaled(ROWS)
    targets = [
        Ratio(side="ours", beside=["reladiff"], at_most=1 / 4),
        Ratio(side="ours", beside=["pt-table-sync"], at_most=1 / 3),
    ]
    yield from _beside_peers(bench, rows, scattered_keys(rows), targets)


@case
def sample(bench: Bench) -> Iterator[Contest]:
    """Sampled check."""
    targets = (Ratio(side="tenfold", beside=["usual"], at_most=1.3), Limit(side="tenfold", at_most=ABOUT_THREE_SECONDS))
    yield _samples(bench, bench.scaled(ROWS, least=2 * _SAMPLE), "integer", targets)


@case
def compare_all_wrong(bench: Bench) -> Iterator[Contest]:
    """Full comparison where every row differs."""
    rows = bench.scaled(ROWS)
    pair = equal_copies(bench.servers, rows)

    def reladiff() -> Run:
        run, found = peers.reladiff(pair, _PEER_LIMIT)
        if not run.cut_short:
            expect("Keys that reladiff found", len(found), rows)
        return run

    with planted(pair, None):
        yield Contest(
            f"{rows:,} rows",
            {"ours": partial(full_check, bench, pair, rows, None)},
            {"reladiff": reladiff},
            [Ratio(side="ours", beside=["reladiff"])],
        )


@case
def compare_text_key(bench: Bench) -> Iterator[Contest]:
    """Full comparison by a text key, with 100 scattered differences."""
    rows = bench.scaled(ROWS)
    pair, keys = equal_copies(bench.servers, rows, "text"), scattered_keys(rows, "text")
    with planted(pair, keys):
        yield Contest(f"{rows:,} rows", {"ours": partial(full_check, bench, pair, rows, keys)})


@case
def compare_text_key_all_wrong(bench: Bench) -> Iterator[Contest]:
    """Full comparison by a text key, where every row differs."""
    rows = bench.scaled(ROWS)
    pair = equal_copies(bench.servers, rows, "text")
    with planted(pair, None):
        yield Contest(f"{rows:,} rows", {"ours": partial(full_check, bench, pair, rows, None)})


@case
def sample_text_key(bench: Bench) -> Iterator[Contest]:
    """Sampled check by a text key, which is scanned."""
    rows = bench.scaled(ROWS // 10, least=2 * _SAMPLE)
    yield _samples(bench, rows, "text", [Ratio(side="tenfold", beside=["usual"])])


CASES = [compare_equal, compare_scattered, sample]
HARD_CASES = [compare_all_wrong, compare_text_key, compare_text_key_all_wrong, sample_text_key]
