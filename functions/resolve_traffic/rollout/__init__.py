"""Canary Rollouts: the step machine, and the order in which weights, labels and pods may change."""
