"""What the functions have in common: types, the message, conditions, the bus and the cluster client."""
