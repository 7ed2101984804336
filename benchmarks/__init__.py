"""Times the product beside its peers, on real servers. See `python -m benchmarks --help`."""
