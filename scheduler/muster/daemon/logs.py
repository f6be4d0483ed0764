"""Configures the daemon's log, as JSON or as readable lines for a terminal."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from muster.kube.throttled_log import log_exception
from muster.model.errors import printable


def configure(as_json: bool, level: int) -> None:
    stamps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    rendering: list[Processor] = [structlog.processors.JSONRenderer()]
    if not as_json:
        console = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        rendering = [_escape_control_characters, console]
    structlog.configure(
        [*stamps, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # kopf, asyncio and the `kubernetes` client use the standard library's log.
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, *stamps, *rendering]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("kopf").setLevel(logging.ERROR)


def handle_loop_exception(_: object, context: dict[str, Any]) -> None:
    """Logs an exception that no task has caught. A failed connection is left to the request that used it."""
    if "transport" in context or "exception" not in context:
        structlog.get_logger().debug(context["message"])
    else:
        log_exception("running a callback", context["exception"], said=context["message"])


def _escape_control_characters(_logger: object, _method: str, fields: EventDict) -> EventDict:
    """Escapes control characters, so that the text of users' objects cannot control the terminal."""
    for key, value in fields.items():
        if isinstance(value, str):
            lines = value.splitlines() if key == "exception" else [value]
            fields[key] = "\n".join(map(printable, lines))
    return fields
