"""Builds the pages' HTML from the Jinja macros in `ui/templates/`.

HTML is always `Markup`. Any other value is text, and is escaped wherever it is put in.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from markdown_it import MarkdownIt
from markupsafe import Markup

from memory_core.messages import counted
from memory_core.ui.common.escaping import escape_html, printable
from memory_core.ui.common.styles import KIND_STYLES, common_stylesheet, page_stylesheet

NO_HTML = Markup()


class _Unindent(Extension):
    """Drops a template's own line breaks and indentation, which a bubble would show."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            is_data = token.type == "data"
            yield token._replace(value=re.sub(r"\n\s*", "", token.value)) if is_data else token


# Autoescaping alone would let NUL and lone surrogates through, so `finalize` escapes first.
_TEMPLATES = Environment(
    loader=PackageLoader("memory_core.ui"),
    autoescape=True,
    finalize=escape_html,
    undefined=StrictUndefined,
    extensions=[_Unindent],
)
_TEMPLATES.globals.update(counted=counted, KIND_STYLES=KIND_STYLES)
_TEMPLATES.filters["fmt"] = format

# This preset adds tables to CommonMark, and escapes HTML. Links and images stay as they were typed.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True})
_MARKDOWN.disable(["link", "image", "autolink", "reference"])


def render(macro: str, /, *arguments: object, **keywords: object) -> Markup:
    """Call a macro. "chat.thread" names the macro `thread` in `templates/chat.html`."""
    return _macro(macro)(*arguments, **keywords)


def join_html(parts: Iterable[str]) -> Markup:
    return Markup("".join(map(escape_html, parts)))


def div(classes: str, *children: str) -> Markup:
    return render("common.div", classes, join_html(children))


def note(*children: str) -> Markup:
    return div("ml-note", *children)


def column(children: Iterable[str]) -> Markup:
    return div("ml-list", *children)


def divider(text: str) -> Markup:
    return div("ml-rule", text)


def scrolling(content: Markup) -> Markup:
    """Wrap content in a box that fills what is left of its panel, and scrolls."""
    return render("common.scrolling", "ml-prompt", content)


def one_line(text: str, hint: str = "") -> Markup:
    """Render a title that is cut to one line, with all of it, or `hint`, as its tooltip."""
    return render("common.one_line", text, hint or text)


def warning_box(heading: str, text: str) -> Markup:
    return render("common.warning_box", heading, text)


def markdown_html(text: str) -> Markup:
    """Render a reply, perhaps unfinished, as HTML that runs, loads and links to nothing."""
    tokens = _MARKDOWN.parse(printable(text))
    for token in tokens:
        token.info = ""  # A code block's language would become a class, chosen by the model.
    return div("ml-markdown", Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})))


def offline_document(title: str, *body: Markup) -> Markup:
    """Render a whole HTML file that opens without a network."""
    styles = common_stylesheet() + page_stylesheet("report")
    return render("common.document", title, styles, join_html(body))


def chart_html(figure: go.Figure, height: int, is_first: bool = True) -> Markup:
    """Render a chart for an offline document. The first one carries Plotly's script."""
    light = go.Figure(figure).update_layout(template="plotly_white")
    options = {"default_height": height, "config": {"displayModeBar": False}}
    return Markup(light.to_html(full_html=False, include_plotlyjs=is_first, **options))


@cache
def _macro(name: str) -> Callable[..., Markup]:
    file, _, macro = name.partition(".")
    found: Callable[..., Markup] = getattr(_TEMPLATES.get_template(f"{file}.html").module, macro)
    return found
