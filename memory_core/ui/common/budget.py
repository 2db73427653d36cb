"""The Budget slider, which Explore and Inspect share."""

from collections.abc import Callable
from itertools import count

import streamlit as st

_KEY = "budget_slider"
_DRAWN = "budget_stops"
_MOST_STOPS = 200


def budget_slider(budget: int, total: int, on_change: Callable[[int], object]) -> None:
    """Draw a slider that shows `budget`, for a conversation of `total` tokens.

    When it is moved, `on_change` is given the new budget before the page runs again.
    """
    stops = budget_stops(budget, total)
    # A slider counts its stops from its left end, which a very small budget moves.
    shift = budget if budget < stops[0] else 0

    def report() -> None:
        on_change(st.session_state[_KEY] - shift or budget)

    # Setting it needlessly would pull the handle away from somebody who is dragging it.
    if (st.session_state.get(_KEY), st.session_state.get(_DRAWN)) != (budget, (stops, shift)):
        st.session_state.update({_KEY: budget, _DRAWN: (stops, shift)})
    st.slider(
        "Budget",
        shift or stops[0],
        stops[-1] + shift,
        step=stops.step,
        format="%,d tokens",
        key=_KEY,
        on_change=report,
    )


def budget_stops(budget: int, total: int) -> range:
    """Return evenly spaced round budgets. The last is over `total`, and no less than `budget`."""
    top = max(total + 1, budget, 2)
    sizes = (tenths * 10**power // 10 for power in count() for tenths in (10, 20, 25, 40, 50))
    step = next(size for size in sizes if size * _MOST_STOPS >= top)
    return range(step, top + step, step)
