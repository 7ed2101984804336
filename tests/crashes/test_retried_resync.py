"""A retry finds what the tries before it did, though their operation has ended."""

import pytest

from airflow_provider_flinkcdc.model.errors import Refused
from airflow_provider_flinkcdc.model.requests import Resync
from tests.crashes.scenarios import running
from tests.crashes.world import TIMEOUT, declared


def test_a_resync_that_has_succeeded_is_done_again_only_by_a_later_run(world):
    running(world)
    request, began = Resync(pipeline=declared()), world.cluster.now - 1
    with world.control() as control:
        done = control.run(request, timeout=TIMEOUT)

        assert control.begin(request, trying_since=began) == done
        assert control.begin(request, trying_since=world.cluster.now + 1).state == "open"


def test_the_word_that_the_sinks_are_empty_holds_for_one_try(world):
    running(world)
    request, began = Resync(pipeline=declared(), sinks_are_empty=True), world.cluster.now - 1
    with world.control() as control:
        opened = control.begin(request)
        control.abort(opened.id, "It ran out of time")
        ended = control.advance(opened.id)

        assert (ended.state, ended.is_lasting) == ("failed", True)
        with pytest.raises(Refused, match="could write rows twice"):
            control.begin(request, trying_since=began)
        assert control.begin(request.but(sinks_are_empty=False), trying_since=began).state == "open"
