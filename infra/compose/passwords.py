"""Passwords for the users in infra/deploy/nats.conf."""

import secrets
from collections.abc import Mapping

from shared.message import FUNCTIONS, WATCHER

EXPLAIN = "explain"
USERS = (WATCHER, *FUNCTIONS, EXPLAIN)


def new_password() -> str:
    # NATS would read a leading digit as the start of a number.
    return f"p{secrets.token_hex(24)}"


def server_environment(passwords: Mapping[str, str]) -> dict[str, str]:
    """The variables that nats.conf reads, from each user's password."""
    return {f"{user.upper().replace('-', '_')}_PASSWORD": password for user, password in passwords.items()}
