"""Renders a model's Markdown as HTML that runs nothing, loads nothing and links nowhere."""

from markdown_it import MarkdownIt

from memory_core.ui.literal import plain

# This preset adds tables to CommonMark, and escapes HTML. Links and images stay as they were typed.
_PARSER = MarkdownIt("js-default", {"breaks": True})
_PARSER.disable(["link", "image", "autolink", "reference"])


def markdown_html(text: str) -> str:
    """Render Markdown, which may be the unfinished start of a reply."""
    tokens = _PARSER.parse(plain(text))
    for token in tokens:
        token.info = ""  # A code block's language would become a class, chosen by the model.
    return f'<div class="ml-markdown">{_PARSER.renderer.render(tokens, _PARSER.options, {})}</div>'
