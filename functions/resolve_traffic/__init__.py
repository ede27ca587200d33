"""Makes the plan: the split to apply or to hold, the pods that each side needs, the next step."""
