"""Picks the status that fits how the writes went, writes it, and reports the reconcile done."""
