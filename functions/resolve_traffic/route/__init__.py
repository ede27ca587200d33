"""Routes: which split to serve, and on which hosts."""
