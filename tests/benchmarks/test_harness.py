from functools import partial

import pytest

from benchmarks.case import Bench, Contest, case
from benchmarks.data import create_table, fill, insert_rows, new_source
from benchmarks.errors import BenchmarkError
from benchmarks.plot import plot
from benchmarks.report import report
from benchmarks.results import Limit, Ratio, Results, Run
from benchmarks.runner import Runner
from benchmarks.servers import Servers


@pytest.fixture
def pair(mysql_server):
    with new_source(Servers(mysql_server, mysql_server, None), 50) as pair:
        pair.target.run(create_table())
        fill(pair.target, 50)
        yield pair


@pytest.fixture
def file(tmp_path):
    return tmp_path / "results.json"


def run(file, name, contest, runs=3, peer_runs=3):
    def prepare(_):
        """Some work."""
        yield contest

    prepare.__name__ = name
    return Runner(Bench(None, None, file.parent, 1), file, runs, peer_runs).run(case(prepare))


def taking(*seconds, calls=None):
    left = list(seconds)

    def side():
        if calls is not None:
            calls.append(left[0])
        return Run(seconds=left.pop(0), megabytes=60)

    return side


def rows(file):
    lines = report(Results.read(file).cases).splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE orders SET created_at = created_at + INTERVAL 1 MICROSECOND WHERE id = 7",
        "UPDATE orders SET note = '' WHERE note IS NULL LIMIT 1",
        "DELETE FROM orders WHERE id = 50",
        insert_rows(51, 51),
        "DROP TABLE orders",
    ],
    ids=["cell", "null", "missing", "extra", "no table"],
)
def test_wrong_rows_fail_the_verification(pair, damage):
    pair.verify()
    pair.target.run(damage)
    with pytest.raises(BenchmarkError, match="not the source's in orders"):
        pair.verify()


def test_a_case_that_ends_with_wrong_rows_reports_no_time(pair, file):
    def side(statements):
        pair.target.run(statements.pop(0))
        pair.verify()
        return Run(seconds=1)

    ours = {"ours": partial(side, ["SELECT 1", "DELETE FROM orders LIMIT 1"])}
    assert not run(file, "copy", Contest("50 rows", ours, targets=[Limit(side="ours", at_most=2)]))
    assert ["copy", "ours: time", "", "at most 2 s", "FAILED"] in rows(file)
    assert not [row for row in rows(file) if row[:2] == ["copy", "ours"]]
    assert not plot(Results.read(file).cases, file.with_suffix(".svg"))


def test_sides_alternate_and_medians_are_held_to_the_targets(file):
    calls = []
    peers = {"slow": taking(40, 10, 20, calls=calls), "quick": taking(4, 5, 3.5, calls=calls)}
    targets = [Ratio(side="ours", beside=["slow"], at_most=0.25), Ratio(side="ours", beside=[*peers], at_most=0.25)]
    assert run(file, "copy", Contest("5 rows", {"ours": taking(9, 1, 2, calls=calls)}, peers, targets))
    assert calls == [9, 40, 4, 1, 10, 5, 2, 20, 3.5]
    assert ["copy", "ours", "3", "2", "1 to 9", "60", ""] in rows(file)
    assert ["copy", "ours / slow", "0.1", "at most 0.25", "met"] in rows(file)
    assert ["copy", "ours / the better of slow and quick", "0.5", "at most 0.25", "MISSED"] in rows(file)
    assert plot(Results.read(file).cases, file.with_suffix(".svg"))
    assert "copy: ours / slow" in file.with_suffix(".svg").read_text()


def test_sittings_are_merged_and_a_peer_is_kept_only_at_the_same_size(file):
    def contest(size, ours, peer=None):
        return Contest(size, {"ours": taking(ours)}, {"peer": taking(peer)}, [Ratio(side="ours", beside=["peer"])])

    run(file, "copy", contest("5 rows", 1, 10), 1, 1)
    run(file, "check", contest("5 rows", 3, 10), 1, 1)
    run(file, "copy", contest("5 rows", 2), 1, 0)
    assert ["check", "ours / peer", "0.3", "", ""] in rows(file)
    assert ["copy", "ours / peer", "0.2", "", ""] in rows(file)
    assert ["- copy: the runs of peer are from earlier, not in alternation."] in rows(file)
    run(file, "copy", contest("6 rows", 2), 1, 0)
    assert ["copy", "ours / peer", "", "", "not run"] in rows(file)
