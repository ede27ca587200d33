"""A cluster in memory, on which the real pipeline runs with no server: for `turnout plan`."""
