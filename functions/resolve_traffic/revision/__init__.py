"""Revisions: how many pods to run, and when to go idle."""
