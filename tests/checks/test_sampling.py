from collections import Counter

import pytest
from scipy.stats import binom, chisquare

from airflow_provider_flinkcdc.checks import sample
from airflow_provider_flinkcdc.checks.bound import sample_size, upper_bound
from airflow_provider_flinkcdc.checks.pace import Pace
from airflow_provider_flinkcdc.checks.pairing import pairs
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.requests import Check
from tests.support.comparing import counts

KEYS = {
    "dense, with gaps": ("id BIGINT PRIMARY KEY", "n + 500 * (n DIV 400)"),
    "large gaps": ("id BIGINT PRIMARY KEY", "n * n * n"),
    "text": ("id VARCHAR(20) PRIMARY KEY", "CONCAT('k-', n)"),
    "composite": ("a INT, b VARCHAR(9), PRIMARY KEY (a, b)", "n DIV 300, n % 300"),
}


@pytest.mark.parametrize("shape", KEYS)
def test_the_bound_holds_in_a_seeded_simulation(make_sides, shape):
    """A tenth of the keys are bad, in clusters, and partly on one side only. 80% of samples must meet one."""
    sides, runs, size = make_sides(), 100, sample_size(0.1, 0.8)
    columns, key = KEYS[shape]
    sides.fill(1200, f"n INT, {columns}", f"n, {key}")
    names = "a, b" if shape == "composite" else "id"
    number = {tuple(map(str, key)): n for n, *key in sides.source.rows(f"SELECT n, {names} FROM t")}
    bad = {*range(1, 41), *range(360, 400), *range(1161, 1201)}
    sides.source.run("DELETE FROM t WHERE n <= 40")
    sides.target.run("DELETE FROM t WHERE n > 1160")

    with sides.opened() as (source, target, _):
        (pair,) = pairs(sides.pipeline(), Check(), source, target, Pace(600), {})
        samples = [sample.draw(pair, size, seed, lambda *_: None) for seed in range(runs)]

    assert all(upper_bound(drawn.trials, 0, 0.8) <= 0.1 for drawn in samples)
    drawn = [[number[key] for key in each.keys[:size]] for each in samples]
    misled = sum(bad.isdisjoint(number[key] for key in each.keys) for each in samples)
    assert misled <= binom.ppf(0.99, runs, 0.2)
    tenths = Counter((n - 41) // 116 for numbers in drawn for n in numbers if n > 40)
    assert chisquare([tenths[tenth] for tenth in range(10)]).pvalue > 0.001


@pytest.mark.parametrize("unsettled", [0, 1, 20])
def test_the_bound_is_the_share_at_which_so_good_a_sample_is_just_unlikely(unsettled):
    assert binom.cdf(unsettled, 3000, upper_bound(3000, unsettled, 0.95)) == pytest.approx(0.05)


def test_a_pass_states_its_bound_or_that_it_saw_everything(across_engines):
    across_engines.fill(8000)
    assert across_engines.check().summary == (
        "No difference found in a sample of 2,995 rows; under 0.1% of rows differ, at 95% confidence."
    )
    assert "459 rows; under 1% of rows differ, at 99%" in across_engines.check(tolerance=0.01, confidence=0.99).summary
    whole = across_engines.check(sample=8000)
    assert (whole.summary, whole.bound) == ("No difference found in the whole table of 8,000 rows.", None)


@pytest.mark.parametrize("key", ["id INT", "id VARCHAR(9)"])
def test_a_seed_repeats_a_sample(across_engines, key):
    across_engines.fill(1000, f"{key} PRIMARY KEY, v INT")
    across_engines.target.run("UPDATE t SET v = 0")
    first, again, other = (set(across_engines.outcome(sample=20, seed=seed).confirmed["t"]) for seed in (1, 1, 2))
    assert first == again != other


def test_a_dense_sample_reads_few_rows_of_a_large_table(sides):
    sides.fill(30_000)
    fetched = "SELECT SUM(count_fetch) FROM performance_schema.table_io_waits_summary_by_table WHERE object_schema = %s"
    ((before,),) = sides.source.rows(fetched, [sides.source.name])
    sides.check(sample=100)
    ((after,),) = sides.source.rows(fetched, [sides.source.name])
    assert 100 < after - before < 3000


def test_a_selective_where_is_sampled_in_full_size(across_engines):
    across_engines.fill(5000)
    assert "sample of 50 rows" in across_engines.check(where="v % 50 = 0", sample=50).summary


@pytest.mark.parametrize(("column", "options"), [("updated_at", {}), ("seen", {"changed_at": "seen"})])
def test_recently_changed_rows_are_always_compared(across_engines, column, options):
    across_engines.fill(2000, f"id INT PRIMARY KEY, {column} TIMESTAMP", "n, TIMESTAMP '2024-01-01 00:00:00'")
    across_engines.source.run(f"CREATE INDEX i ON t ({column}); UPDATE t SET {column} = '2025-01-01' WHERE id = 77")
    assert across_engines.check(options, sample=1).different == 1


def test_the_highest_keys_of_either_side_are_always_compared(sides):
    sides.fill(2000)
    sides.target.run("DELETE FROM t WHERE id = 2000; INSERT INTO t VALUES (2001, 0)")
    assert counts(sides.check(sample=1)) == (1, 1, 0)


def test_a_fresh_sample_cannot_clear_an_alarm(sides):
    sides.fill(2000)
    sides.target.run("UPDATE t SET v = 0 WHERE id = 77")
    suspects = sides.outcome(full=True).suspects
    assert sides.outcome(sample=1).result.verdict == "pass"
    assert sides.outcome(sample=1, suspects=suspects).result.verdict == "fail"
    assert sides.outcome(sample=1, suspects=suspects, where="id > 100").suspects == suspects
    sides.target.run("UPDATE t SET v = 77 WHERE id = 77")
    assert sides.outcome(sample=1, suspects=suspects).suspects == {}


@pytest.mark.parametrize("request_", [{"sample": 10**9}, {"tolerance": 5e-324}])
def test_an_enormous_sample_is_refused(sides, request_):
    with pytest.raises(DeclarationError, match="full check"):
        sides.check(**request_)
