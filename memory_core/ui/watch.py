"""The parts of the Watch page: how to connect an application, and each watch's recordings."""

from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.provider_edits import provider_edits
from memory_core.analysis.timeline import Timeline
from memory_core.engine import Conversation, Listed, snapshot, version_of
from memory_core.hosting.watching import CONVERSATION_HEADER, Watch, checked_watch
from memory_core.messages import counted
from memory_core.ui.checks.storage import APPLICATION, MINE
from memory_core.ui.common import links
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.html import column, div, note, one_line, render, warning_box
from memory_core.ui.common.layout import delete_button
from memory_core.ui.common.links import RECORDING, is_this_server, origin, recording_key
from memory_core.ui.common.refresh import read_with_retry
from memory_core.ui.common.widgets import paged_in_place
from memory_core.ui.common.workspace import Workspace

_FIRST_NAME = "my-app"
_PAGE = 8
_OPENAI = "OpenAI"
# What follows a watch's name in each client's base URL. Anthropic's adds /v1 itself.
_PATHS = {_OPENAI: "/v1", "Anthropic": ""}
# Only calls that were answered are recorded, so none of these prompts was invalid where it went.
_STRICTER = "The endpoint accepted that; a stricter one would refuse it."
_PROBLEM_WORDS = {
    "orphan_tool_result": ("had a tool result without its call", _STRICTER),
    "unanswered_call": ("had a tool call without its result", _STRICTER),
    "opens_on_assistant": ("began with a reply, not a user message", _STRICTER),
    "empty": ("had no messages", _STRICTER),
    "system_lost": ("lacked the system message", "The model answered without its instructions."),
    "newest_user_lost": ("lacked the newest user message", "The model answered without it."),
}


class _Findings(NamedTuple):
    """What a tester wants to know of a watched conversation before opening it."""

    dropped: int
    """How many messages the application has stopped sending, apart from replaced system prompts."""
    first_turn: int | None
    """The turn at which the first of them left."""
    problems: dict[str, list[int]]
    """For each code of the prompt checker's, the turn of each prompt that had that problem."""
    edited: list[tuple[int, str]]
    """The turn of each prompt that the provider edited, and what it did."""


_findings = TenantCache[_Findings]("watch findings", 2000, holds_conversations=True)


def draw_setup(space: Workspace) -> None:
    """Draw what to paste into an application so that its calls come here."""
    st.html(
        div("ml-headline", "Watch your application's memory")
        + note("Give it this base URL. Its calls pass through unchanged, and are recorded here.")
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("A name for it", _FIRST_NAME, key="name", bind="query-params")
        client = st.segmented_control(
            "Its client",
            list(_PATHS),
            default=_OPENAI,
            required=True,
            key="client",
            bind="query-params",
        )
    url = f"{origin()}/watch/{checked_watch(name.strip() or _FIRST_NAME)}{_PATHS[client]}"
    endpoint = _endpoint(space, client)
    key, about_key = _key(space, bool(endpoint))
    st.code(url, language=None, wrap_lines=True)
    python, shell = st.tabs(["Python", "Environment"])
    arguments, exports = f'base_url="{url}"', f"export {client.upper()}_BASE_URL={url}"
    if key:
        arguments += f',\n    api_key="{key}"'
        exports += f"\nexport {client.upper()}_API_KEY={key}"
    code = f"from {client.lower()} import {client}\nclient = {client}({arguments})"
    python.code(code, wrap_lines=True)
    shell.code(exports, language="bash", wrap_lines=True)
    facts = {
        "API key.": about_key,
        "Where calls go.": _destination(space, endpoint),
        "Several chats at once.": (
            "They are told apart by their messages. To be sure, send each chat's own id in the "
            f"optional header {CONVERSATION_HEADER}."
        ),
    }
    st.html(render("watch.facts", facts))


def draw_watch(watch: Watch, space: Workspace) -> None:
    """Draw a watch's current recording, with the earlier ones folded away."""
    current = watch.conversations.get(watch.recording, [])
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
        st.html(one_line(f"{watch.name} · recording {watch.recording}"))
        _draw_delete(watch, space)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if len(current) > 1:
            address = {RECORDING: recording_key(watch.name, watch.recording)}
            st.page_link(links.COMPARE, label="Compare all", query_params=address)
        _checks_link(watch.name)
        if st.button(
            "Start a new recording",
            key=f"record:{watch.name}",
            icon=":material/fiber_manual_record:",
            help="Later calls go on from no earlier one. What is recorded stays.",
            disabled=not watch.calls,
        ):
            space.watches.start_recording(watch.name)
            st.rerun()
    reasons = (note(f"Unrecorded: {why} ({count:,}).") for why, count in watch.unrecorded.items())
    warnings = (warning_box("", each) for each in watch.warnings)
    st.html(column([note(_counts(watch)), *reasons, *warnings]))
    if not watch.calls:
        st.html(note("Waiting for the first call of this recording."))
    _draw_conversations(current, f"{watch.name}:current", space)
    if earlier := sorted(set(watch.conversations) - {watch.recording}, reverse=True):
        _draw_earlier(watch, earlier, space)


def _endpoint(space: Workspace, client: str) -> str:
    """Return the host to which that client's calls go, or "" if the quoting reader answers."""
    settings = space.settings
    if client == _OPENAI:
        return settings.endpoint.host if settings.use_endpoint else ""
    return settings.anthropic.host if settings.anthropic.is_on else ""


def _key(space: Workspace, has_endpoint: bool) -> tuple[str, str]:
    """Return the API key for the snippets, or "" if they need none, and a sentence about it."""
    if space.guest.token:
        return space.guest.token, "The one above. It opens your private space, so do not share it."
    if not space.guest.is_operator:
        return "YOUR_ACCESS_KEY", "Your access key, as you signed in with. It is never passed on."
    if has_endpoint:
        return "", "Memory Lab needs none. Keep your application's own, which is passed on."
    return "unused", "None is needed. If your client insists on one, any text will do."


def _destination(space: Workspace, endpoint: str) -> str:
    if is_this_server(endpoint):
        return "Nowhere: the endpoint is this very server, so calls are refused. Set another."
    if endpoint:
        return f"To {endpoint}, with the model that your application names."
    advice = " For real replies, connect an endpoint in Settings."
    return (
        "To the quoting reader, which is no language model: it only quotes its prompt, and calls "
        f"no tools.{advice if space.guest.is_operator else ''}"
    )


def _draw_delete(watch: Watch, space: Workspace) -> None:
    stored = counted(sum(map(len, watch.conversations.values())), "conversation")
    warning = (
        f"This erases the watch and its {stored}, of every recording, for good. Your checks "
        "stay. If the application calls again, a new watch begins."
    )
    delete_button(watch.name, warning, lambda: space.watches.delete(watch.name, space.delete))


def _counts(watch: Watch) -> str:
    return (
        f"{counted(watch.recorded, 'call')} recorded, {watch.calls - watch.recorded:,} passed "
        f"through unrecorded, since {watch.started_at.astimezone():%Y-%m-%d %H:%M}"
    )


def _checks_link(recording: str) -> None:
    """Link to Checks. A watch's bare name means whichever recording is current there."""
    address = {"suite": MINE, "checks": APPLICATION, RECORDING: recording}
    links.draw_link(links.CHECKS, "Run my checks", address)


def _draw_earlier(watch: Watch, numbers: list[int], space: Workspace) -> None:
    expander = st.expander("Earlier recordings", key=f"earlier:{watch.name}", on_change="rerun")
    if not expander.open:
        return
    with expander:
        with st.container(horizontal=True, vertical_alignment="center"):
            number = st.selectbox(
                "Recording",
                numbers,
                format_func="Recording {}".format,
                key=f"recording:{watch.name}",
                label_visibility="collapsed",
            )
            _checks_link(recording_key(watch.name, number))
        _draw_conversations(watch.conversations[number], f"{watch.name}:{number}", space)


def _draw_conversations(stored: list[Listed], key: str, space: Workspace) -> None:
    if not stored:
        return
    rows = st.container(gap="xsmall")
    for each in paged_in_place(stored, _PAGE, f"page:{key}"):
        with rows.container(
            border=True,
            horizontal=True,
            wrap=False,
            vertical_alignment="center",
            key=f"row_{each.id}",
        ):
            st.html(one_line(each.name) + _findings_html(each, space))
            links.draw_link(links.INSPECT, "Inspect", {"conversation": each.id})
            links.draw_link(links.COMPARE, "Compare", {"conversation": each.id})


def _findings_html(stored: Listed, space: Workspace) -> Markup:
    if stored.trouble:
        return note(stored.trouble)
    chat = space.memory.conversation(stored.id)
    found = _findings.get_or_make((chat.id, version_of(chat)), lambda: _examine(chat))
    html = render("watch.drops", stored.turns, found.dropped, found.first_turn, found.edited)
    if found.edited:
        turn, edits = found.edited[0]
        html += render("watch.edits", len(found.edited), turn, edits)
    for code, turns in found.problems.items():
        what, effect = _PROBLEM_WORDS.get(code, (f"had the problem “{PROBLEMS[code]}”", ""))
        html += render("watch.problem", len(turns), turns[0], what, effect)
    return html


def _examine(chat: Conversation) -> _Findings:
    past = read_with_retry(chat.id, lambda: snapshot(chat), lambda found: found.messages)
    gone = [each for each in past.evictions if each.reason != "replaced_system"]
    problems: dict[str, list[int]] = {}
    for moment in Timeline(past).moments:
        for problem in moment.problems:
            problems.setdefault(problem.code, []).append(moment.step.turn)
    first_turn = min((each.turn for each in gone), default=None)
    edited = [(step.turn, edits) for step in past.steps if (edits := provider_edits(step.report))]
    return _Findings(len({each.seq for each in gone}), first_turn, problems, edited)
