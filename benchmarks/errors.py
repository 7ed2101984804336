"""How a benchmark fails."""


class BenchmarkError(Exception):
    """A command failed or gave a wrong answer, so its time means nothing. The message is fit to print as it is."""
