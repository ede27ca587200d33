"""Logs: one JSON object a line, or plain lines for a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor


class _FromLibraries(logging.Handler):
    """Gives libraries' warnings the same form, so that every line of the log parses."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = {"error": repr(record.exc_info[1])} if record.exc_info else {}
        structlog.get_logger().warning(record.getMessage(), library=record.name, **cause)


def start_logging(level: str) -> None:
    # The default for a terminal prints each frame's variables, and those include users' templates.
    console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    as_json: list[Processor] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *([console] if sys.stderr.isatty() else as_json),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries()], force=True)
