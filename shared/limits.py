"""The limits past which turnout refuses a resource, in its status."""

MAX_TARGETS = 100
MAX_STEPS = 200
MAX_VIRTUAL_SERVICES = 20

# NATS takes 1 MiB by default, and closes the connection of a client that sends more, headers included.
MAX_MESSAGE_BYTES = 1024 * 1024 - 8 * 1024
# The rest of a message is for the plan and the two statuses.
MAX_SNAPSHOT_BYTES = 768 * 1024

# Conditions and Events quote users' values and servers' errors, which may be of any length.
MAX_TEXT = 1024
