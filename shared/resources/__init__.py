"""Kubernetes objects, with only the fields that turnout's decisions need."""
