"""Log the errors of optional parts of a view, which the page omits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from engine.exceptions import EyewallError

logger = logging.getLogger("eyewall")


@contextmanager
def log_and_skip(description: str, level: int = logging.DEBUG) -> Iterator[None]:
    """Log an `EyewallError` that the block raises, and continue after the block.

    The default `level` is DEBUG because most views are rebuilt on every rerun of a page. Pass
    WARNING where the result is cached, so that the message appears once.
    """
    try:
        yield
    except EyewallError as error:
        logger.log(level, "Skipped %s: %s", description, error)
