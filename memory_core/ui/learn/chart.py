"""A bar for each prompt, split into cached and full-price tokens, and what they cost in all.

Plain HTML and not Plotly: it grows with the type, and thirty laptops draw it at once.
"""

from collections.abc import Sequence

from memory_core.scenarios.lessons.costs import TARIFF, Bar, Bill
from memory_core.scenarios.lessons.scene import Scene
from memory_core.ui.learn.wording import Wording, div
from memory_core.ui.literal import in_html


def cost_html(
    say: Wording,
    names: Sequence[str],
    scenes: Sequence[Scene],
    every: Sequence[Scene],
    is_covered: bool,
) -> str:
    """`every` is the scenes that share its scales."""
    top = max((bar.tokens for scene in every for bar in scene.bill.bars), default=1)
    dearest = max(scene.bill.cost for scene in every) or 1
    keys = (
        f'<span><i class="ln-uncached"></i>{say("uncached")}</span>'
        f'<span><i class="ln-cached"></i>{say("cached", share=round(TARIFF.cached_price * 100))}'
        "</span>"
    )
    panels = [
        div(
            "ln-panel",
            div("ln-name", in_html(name)),
            _plot(say, scene, top, is_covered),
            bill_html(say, scene.bill, dearest, is_covered),
        )
        for name, scene in zip(names, scenes, strict=True)
    ]
    legend = div("ln-legend", f"<b>{say('chart')}</b>", "" if is_covered else keys)
    return div("ln-picture ln-stacked", legend, *panels)


def _plot(say: Wording, scene: Scene, top: int, is_covered: bool) -> str:
    bars, limit = scene.bill.bars, ""
    if scene.max_tokens and scene.max_tokens <= top:
        limit = (
            f'<div class="ln-limit" style="bottom:{scene.max_tokens / top:.1%}">'
            f"{say('limit', count=scene.max_tokens)}</div>"
        )
    columns = (_column(say, bar, top, is_covered) for bar in bars)
    turns = (f"<span>{say('turn', turn=bar.turn)}</span>" for bar in (*bars[:1], *bars[-1:]))
    return div(
        "ln-plot",
        div("ln-scale", f"<span>{top:,}</span><span>0</span>"),
        div("ln-bars", *columns, limit),
        div("ln-axis", *turns),
    )


def _column(say: Wording, bar: Bar, top: int, is_covered: bool) -> str:
    parts = {"uncached": bar.tokens - bar.cached, "cached": bar.cached}
    hint = f"{say('turn', turn=bar.turn)}: {say('tokens', count=bar.tokens)}"
    if not is_covered:
        hint += f", {parts['uncached']:,} {say('uncached')}"
    pieces = "".join(
        f'<i class="ln-{name}" style="height:{tokens / top:.1%}"></i>'
        for name, tokens in ({"whole": bar.tokens} if is_covered else parts).items()
    )
    return f'<div title="{hint}">{pieces}</div>'


def bill_html(say: Wording, bill: Bill, dearest: float, is_covered: bool = False) -> str:
    """Draw the cost, with a bar that is full at `dearest`."""
    amount = "?" if is_covered else say("dollars", cost=f"{bill.cost:,.2f}")
    bar = "" if is_covered else f'<i style="width:{bill.cost / dearest:.1%}"></i>'
    return div("ln-cost", f"<span>{say('cost')}</span><b>{amount}</b>", div("ln-track", bar))
