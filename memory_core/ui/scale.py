"""The height of a chart of tokens under a limit."""

_LEAST_SHARE = 0.04


def token_scale(largest: int, limit: int | None) -> tuple[int, str]:
    """The top of the axis, and a remark for the title if the limit would flatten the bars."""
    if limit and largest < limit * _LEAST_SHARE:
        return max(largest, 1), f" (the limit, {limit:,}, is far above)"
    return max(largest, limit or 0, 1), ""
