"""The parallelism of a mirror that declares none."""

import pytest

from airflow_provider_flinkcdc.model.requests import Deploy
from airflow_provider_flinkcdc.operations import sizing
from tests.crashes.world import declared


@pytest.mark.parametrize(
    ("large", "settings", "slots"),
    [(5, {}, 2), (1000, {}, 1), (5, {"parallelism": 1}, 1), (5, {"snapshot_rows_per_second": 100}, 1)],
)
def test_only_a_large_copy_at_full_speed_gets_two_slots(world, monkeypatch, large, settings, slots):
    monkeypatch.setattr(sizing, "LARGE_ROWS", large)

    world.succeed(Deploy(pipeline=declared(**settings)))

    world.assert_converged()
    assert world.stream.definition.parallelism == slots


@pytest.mark.parametrize(("first", "later"), [(5, 25), (1000, 5)], ids=["shrinks", "grows"])
def test_a_table_that_crosses_the_line_causes_no_redeploy(world, monkeypatch, first, later):
    monkeypatch.setattr(sizing, "LARGE_ROWS", first)
    world.succeed(Deploy(pipeline=declared()))
    world.assert_converged()
    monkeypatch.setattr(sizing, "LARGE_ROWS", later)

    assert not world.succeed(Deploy(pipeline=declared())).changed
