"""Formatting of counts and lists in messages."""

from collections.abc import Sequence


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Format `count` and its noun, as "1 fix" or "1,200 fixes". `plural` defaults to an added s."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_truncated_list(names: Sequence[str], max_items: int) -> str:
    """Join the first `max_items` of `names`, as "GFS, IFS, UKM and 4 more"."""
    prefix = ", ".join(names[:max_items])
    return f"{prefix} and {len(names) - max_items:,} more" if len(names) > max_items else prefix
