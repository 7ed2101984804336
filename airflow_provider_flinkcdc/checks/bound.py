"""What a uniform sample can rule out."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, Context


def sample_size(tolerance: float, confidence: float) -> float:
    """The fewest rows whose agreement shows that under `tolerance` of all rows differ; infinite if out of reach."""
    size = math.log1p(-confidence) / math.log1p(-tolerance)
    return math.ceil(size) if math.isfinite(size) else size


def upper_bound(size: int, unsettled: int, confidence: float) -> float:
    """The Clopper-Pearson limit on the share of differing rows, if every unsettled row of the sample differs."""
    if unsettled >= size:
        return 1.0
    if unsettled == 0:
        return -math.expm1(math.log1p(-confidence) / size)
    from scipy.special import betaincinv

    return float(betaincinv(unsettled + 1, size - unsettled, confidence))


def percent(share: float) -> str:
    """Rounded up, so that the sentence claims no more than the number."""
    return f"{Context(prec=2, rounding=ROUND_CEILING).create_decimal(f'{share * 100:.12g}').normalize():f}%"
