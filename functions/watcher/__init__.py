"""Caches the watched kinds and publishes one snapshot per resource that needs a look. It decides nothing."""
