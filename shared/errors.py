"""What can go wrong at turnout's edges, in terms that need no client library."""


class SetupError(Exception):
    """The settings or the machine need fixing. The message says how."""


class ApiError(Exception):
    """The API server refused a call or, with status 0, never answered it."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def passing(self) -> bool:
        """Whether the same call may work in a moment. A 401 may, once credentials are reloaded."""
        return self.status in (0, 401, 429) or self.status >= 500


class PastDeadline(Exception):
    """A reconcile ran out of time. The watcher may have issued a newer one, so it must not write."""
