"""How long the watch leaves a job that keeps dying. Each revival costs the source a connection and a replay."""

from __future__ import annotations

from airflow_provider_flinkcdc.ledger.records import PipelineState

_PROMPT_REVIVALS = 2
_FIRST_WAIT = 600
_LONGEST_WAIT = 3600


def seconds_left(state: PipelineState, now: float) -> float:
    if state.revivals < _PROMPT_REVIVALS:
        return 0
    wait: float = min(_FIRST_WAIT * 2 ** (state.revivals - _PROMPT_REVIVALS), _LONGEST_WAIT)
    return max(state.revived_at + wait - now, 0)


def after_revival(state: PipelineState, now: float) -> PipelineState:
    in_a_row = now - state.revived_at < 2 * _LONGEST_WAIT
    return state.but(revivals=state.revivals + 1 if in_a_row else 1, revived_at=now)
