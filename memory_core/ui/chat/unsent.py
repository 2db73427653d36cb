"""Offers again the messages of a reply that failed or was stopped."""

import streamlit as st

from memory_core.engine import Conversation
from memory_core.ui.bubbles import one_line
from memory_core.ui.frame import show_error
from memory_core.ui.literal import plain
from memory_core.ui.replies import Failure
from memory_core.ui.workspace import Workspace


def offer_again(number: int, chat: Conversation, failure: Failure, space: Workspace) -> None:
    """Show what was not sent to a lane, to be sent as it is, edited there, or discarded."""
    if failure.reason:
        show_error(f"{failure.reason.removesuffix('.')}. Nothing was stored.")
    how_many = f", {len(failure.unsent):,} messages" if failure.unsent[1:] else ""
    st.html(one_line(f"Not sent{how_many}: {' · '.join(failure.unsent)[:300]}"))
    with st.container(horizontal=True, gap="xsmall"):
        resends = st.button("Send again", type="primary", key=f"again:{number}")
        with st.popover("Edit", key=f"edit:{number}"):
            edited = _edit(f"{chat.id!a}:{hash(failure.unsent)}", failure.unsent)
        discards = st.button("Discard", key=f"drop:{number}")
    if resends or discards or edited is not None:
        texts = failure.unsent if resends else edited
        # Only one of two quick clicks, or of two tabs, finds them still on offer.
        if space.replies.dismiss(chat.id) and texts:
            space.send(chat, texts)
        st.rerun()


def _edit(key: str, texts: tuple[str, ...]) -> tuple[str, ...] | None:
    """Draw a box for each message. Return those that are not empty once Send is pressed."""
    with st.form(f"unsent:{key}", border=False, width=420):
        edited = [
            st.text_area(f"Message {place}", plain(text), height=68, key=f"unsent:{key}:{place}")
            for place, text in enumerate(texts, 1)
        ]
        if st.form_submit_button("Send", type="primary"):
            return tuple(text for text in edited if text.strip())
    return None
