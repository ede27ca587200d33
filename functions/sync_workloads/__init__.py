"""Writes the children that a resource and its plan call for."""
