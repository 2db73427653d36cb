"""The message box and its "Send to", which deliver each message once and in order.

Streamlit merges the runs that pile up behind a busy one, and keeps only the newest submission.
So a script in the browser numbers the messages, and repeats each with every run until the server
acknowledges it. Until that script has loaded, the box submits in Streamlit's own way.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st

from memory_core.counting.vocabularies import encoding, encoding_name
from memory_core.engine import Conversation, new_id
from memory_core.errors import MemoryCoreError
from memory_core.ui.chat.lanes import LETTERS
from memory_core.ui.common.session import is_admitted
from memory_core.ui.common.workspace import Workspace

INPUT = "message"
TARGET = "target"
ALL = "All"
TAB = "shown_lane"
_OUTBOX = "outbox"
_SCRIPT = (files(__package__) / "outbox.js").read_text(encoding="utf-8")
# Loaded at once, the vocabulary would slow the first page itself.
_WARM_UP_DELAY_SECONDS = 1


@dataclass
class Inbox:
    """Remembers which of a browser's numbered messages one session has received."""

    session: str = field(default_factory=new_id)
    """After a restart the browser repeats its last outbox, which this tells from a new one."""
    received: int = 0
    # A run that is being replaced goes on for a moment beside its successor.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def new_in(self, outbox: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the messages of an outbox that have not been received yet."""
        waiting = outbox["waiting"] if outbox.get("session") == self.session else []
        return [message for message in waiting if message["number"] > self.received]

    def receive(self, outbox: Mapping[str, Any], send: Callable[[str, str], None]) -> None:
        """Call `send` with the text and the target of each new message."""
        with self._lock:
            for message in self.new_in(outbox):
                send(message["text"], message["target"])
                self.received = message["number"]


def message_box(chats: list[Conversation], space: Workspace) -> None:
    """Draw the box, and send what was submitted. Call it before anything that changes the lanes."""
    inbox: Inbox = st.session_state.setdefault("inbox", Inbox())
    pages: dict[str, int] = st.session_state.setdefault("pages", {})
    ids = [chat.id for chat in chats]

    # This must not touch `st`: a newer run ends an older one there, perhaps between two lanes.
    def send(text: str, target: str) -> None:
        for letter, chat in zip(LETTERS, chats, strict=False):
            if target in (ALL, letter):
                pages.pop(chat.id, None)
                space.send(chat, [text])

    def receive() -> None:
        outbox = st.session_state.get(_OUTBOX, {}).get("outbox") or {}
        if inbox.new_in(outbox) and is_admitted():
            inbox.receive(outbox, send)
            wait_for_quick_replies()

    def submit() -> None:
        if is_admitted() and (text := st.session_state[INPUT]):
            send(text, st.session_state[TARGET])
            wait_for_quick_replies()

    def wait_for_quick_replies() -> None:
        if not space.settings.use_endpoint:
            space.replies.wait_briefly(ids)

    receive()  # As a callback it runs sooner, but a newer run may have cut that off.
    _keep_target(ids)
    with st.bottom, st.container(key="compose", horizontal=True, vertical_alignment="center"):
        st.markdown("Send to", width="content")
        st.segmented_control(
            "Send to",
            [ALL, *LETTERS[: len(ids)]],
            key=TARGET,
            required=True,
            label_visibility="collapsed",
            persist_state="session",
            on_change=_show_target,
        )
        st.chat_input("Type a message…", key=INPUT, on_submit=submit)
        receipt = {"session": inbox.session, "received": inbox.received}
        outbox = st.components.v2.component("memory_lab_outbox", js=_SCRIPT)
        outbox(key=_OUTBOX, data=receipt, on_outbox_change=receive)


def lane_tabs(count: int) -> None:
    """Draw the tabs that choose the one lane that a phone shows. Wider screens hide them."""
    letters = list(LETTERS[:count])
    if st.session_state.get(TAB) not in letters:
        st.session_state[TAB] = letters[0]
    shown = st.segmented_control(
        "Show lane",
        letters,
        format_func="Lane {}".format,
        key=TAB,
        required=True,
        label_visibility="collapsed",
        width="stretch",
    )
    others = f".st-key-lanes > :not(:has(.st-key-lane_{letters.index(shown or letters[0])}))"
    st.html(f"<style>@media (width < 640px) {{ {others} {{ display: none }} }}</style>")


@cache
def warm_up(counter: str) -> None:
    """Load the token vocabulary in the background, while the first message is being typed."""
    timer = threading.Timer(_WARM_UP_DELAY_SECONDS, _load_vocabulary, [counter])
    timer.daemon = True
    timer.start()


def _keep_target(ids: list[str]) -> None:
    """Keep "Send to" on its conversation when closing a lane gives the others new letters."""
    before: list[str] = st.session_state.get("lane_ids", ids)
    chosen = st.session_state.get(TARGET)
    id = dict(zip(LETTERS, before, strict=False)).get(chosen or ALL)
    if id is None:
        target = ALL
    elif id in ids:
        target = LETTERS[ids.index(id)]
    elif len(ids) == len(before):  # Its lane has a new conversation.
        target = LETTERS[before.index(id)]
    else:
        target = ALL
        st.toast("The lane that you were writing to is closed. Messages now go to all lanes.")
    if target != chosen:
        st.session_state[TARGET] = target
        _show_target()
    st.session_state["lane_ids"] = ids


def _show_target() -> None:
    """Turn a phone, which shows one lane at a time, to the lane that is written to."""
    if st.session_state[TARGET] != ALL:
        st.session_state[TAB] = st.session_state[TARGET]


def _load_vocabulary(counter: str) -> None:
    with suppress(MemoryCoreError):  # The first message then says what is wrong.
        encoding(encoding_name(counter))
