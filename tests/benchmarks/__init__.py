"""Benchmarks on real servers. Run `python -m tests.benchmarks --help`."""
