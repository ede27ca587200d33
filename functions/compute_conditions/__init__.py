"""Derives two statuses from a plan: one for when it is written, and one for when it is not."""
