"""Limits of a backfill's options. They stand apart so that `flinkcdc --help` need not import pydantic."""

MIN_PAUSE = 5
MAX_READERS = 16
COPIER_THREADS = 4
"""Of a first copy and of a backfill, unless `parallelism` is given."""
