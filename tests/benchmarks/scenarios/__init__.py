"""Each module has a default `SIZE` and `RUNS`, and a `run` that returns the figures of one run."""
