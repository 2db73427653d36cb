"""Compare's controls for the source, the policies, the tool definitions and the chosen run."""

import streamlit as st

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.plugin_policies import plugin_policies
from memory_core.analysis.compare.rows import BY_ACCIDENT, Row
from memory_core.analysis.compare.search import MASKING, USUAL
from memory_core.engine import Memory, listing
from memory_core.errors import InvalidInput
from memory_core.hosting.watching import watch_of
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.scenarios.transcripts import TITLES
from memory_core.ui.common.escaping import by_label, printable
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.links import RECORDING, follow_source, recording_key, recording_title
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.common.uploads import (
    cache_definitions,
    file_or_none,
    sample_labels,
    session_uploads,
)
from memory_core.ui.compare.budgets import parse_budgets
from memory_core.ui.compare.panel import close_panel, panel_button
from memory_core.ui.compare.question import MOST_TOKENS, Question, bound, set_param
from memory_core.ui.compare.sources import KINDS, LoadedSource, Source

_MOST_LISTED = 200
_OFFERED = (
    *USUAL,
    MASKING,
    "window:keep_first=1",
    "ranked",
    "lru",
    "middle-out",
    "clairvoyant",
    "langchain4j-tokens",
    "langchain-trim",
)
# These parameters are about one source's content. All others follow the user to the next source.
_OF_A_SOURCE = ("fact", "strike", "tools", "budget", "size", "factor", "misses", "run", "use")
_REFUSED_BUDGETS = "compare_refused_budgets"
DEFINITIONS = "Tool definitions"


def source_choice(memory: Memory) -> tuple[Source, str]:
    """Draw the list of sources, and return the chosen one and its label."""
    params = st.query_params
    source = _source_in_url()
    if source is None:
        source = Source("sample", next(iter(TITLES)))
        params[source.kind] = source.name
    key, _, only = source.name.partition(".")
    uploads = session_uploads(key if source.kind == "upload" else None)
    labels = {Source("upload", d): f"{file.title} · {file.about}" for d, file in uploads.items()}
    labels |= {Source("sample", name): label for name, label in sample_labels().items()}
    if stored := listing(memory, _MOST_LISTED):
        labels[Source("stored", "all")] = "All stored conversations"
    for place in filter(None, (watch_of(each.id) for each in stored)):
        recording = place.name, place.recording
        labels[Source(RECORDING, recording_key(*recording))] = recording_title(*recording)
    for each in stored:
        labels[Source("conversation", each.id)] = f"{each.name} · {counted(each.turns, 'turn')}"
    if source not in labels:
        file = file_or_none(source.kind, key) if source.kind in ("upload", "sample") else None
        labels = {source: f"{file.title}, conversation {only}" if file else source.name, **labels}
    options = by_label(labels.values(), labels)

    def choose() -> None:
        if chosen := options.get(st.session_state["compared"]):
            go_to(chosen)

    st.session_state["compared"] = label = list(options)[list(labels).index(source)]
    st.selectbox("Conversations", options, key="compared", on_change=choose)
    return source, label


def go_to(source: Source) -> None:
    """Put a source in the URL. What was set for the one that is left comes back with it."""
    params = {name: st.query_params.get_all(name) for name in st.query_params if name not in KINDS}
    by_source = st.session_state.setdefault("compare_by_source", {})
    by_source[_source_in_url()] = {k: params.pop(k) for k in _OF_A_SOURCE if k in params}
    own = by_source.get(source, {})
    follow_source(*source)
    st.query_params.from_dict({source.kind: printable(source.name), **params, **own})


def goal_inputs(question: Question) -> None:
    keep = bound("keep", question.keep)
    st.number_input("Facts to keep, %", 0.0, 100.0, step=1.0, format="%g", width=112, **keep)


def draw_policies(question: Question) -> None:
    plugins = plugin_policies().runnable
    offered = list(dict.fromkeys([*_OFFERED, *plugins, *question.policies]))
    specs = by_label(map(in_words, offered), offered)
    st.session_state["policies"] = [k for k, spec in specs.items() if spec in question.policies]
    st.multiselect(
        "Policies to try",
        specs,
        key="policies",
        on_change=lambda: set_param("policy", *map(specs.get, st.session_state["policies"])),
        placeholder="The usual ones",
        help="One without a limit runs at each budget, and its best budget is searched for.",
    )
    _budgets_input(question)
    st.number_input(
        "Most messages to compare",
        0,
        MOST_TOKENS,
        step=1000,
        help="From more than this, whole conversations are taken at random. 0 takes all.",
        **bound("size", question.size),
    )
    with st.expander("Add any other policy"):
        if added := policy_form("compare", "window:max_tokens=2000", "Add", is_replay=True):
            set_param("policy", *(question.policies or (*USUAL, *plugins)), added)
            st.rerun()


def definitions_request(loaded: LoadedSource) -> None:
    """Ask for the tool definitions, if there are tool calls without them."""
    if "tools" in st.query_params:
        with st.container(horizontal=True, vertical_alignment="center", key="added_definitions"):
            st.caption("Your tool definitions count wherever there were none.", width="content")
            st.button("Remove them", type="tertiary", on_click=set_param, args=("tools",))
    if any(conversation.lacks_tools for conversation in loaded.conversations):
        with st.container(horizontal=True, vertical_alignment="center", key="no_definitions"):
            st.caption(
                "⚠ There are tool calls here but no tool definitions, which every real prompt has.",
                width="content",
            )
            panel_button(DEFINITIONS, label="Add the definitions")


def draw_definitions() -> None:
    with error_boundary(), st.form("definitions", border=False):
        file = st.file_uploader("A JSON file of them")
        text = st.text_area("Or paste them", placeholder='[{"type": "function", "function": …}]')
        if st.form_submit_button("Count them", type="primary"):
            given = (file.getvalue(), file.name) if file else (text, "The pasted text")
            set_param("tools", cache_definitions(*given))
            close_panel()
            st.rerun()


def run_choice(
    comparison: Comparison, parameter: str, name: str, rows: list[Row], default: Row | None
) -> Row:
    """Draw a list of runs, with the advised first, and return the one in this URL parameter."""
    advice = comparison.advice

    def label(row: Row) -> str:
        applies = {
            "advised": row is advice.advised,
            "cheapest with a limit": row is advice.limited,
            f"{len(row.missed):,} missed": row.facts_needed,
            "loses the task": row.steps_without_task,
            "not valid": not row.is_valid,
            BY_ACCIDENT: row.rests_on_accident(comparison.terms.keep),
        }
        remarks = ", ".join(remark for remark, does in applies.items() if does)
        return f"{in_words(row.spec)} ({remarks})" if remarks else in_words(row.spec)

    rows = sorted(rows, key=lambda row: (row is not advice.row, row is not advice.limited))
    options, key = by_label(map(label, rows), rows), f"run:{parameter}"
    asked = next((row for row in rows if row.spec == st.query_params.get(parameter)), None)
    chosen = asked or default or rows[0]

    def choose() -> None:
        set_param(parameter, options.get(st.session_state[key], chosen).spec)

    st.session_state[key] = next(text for text, row in options.items() if row is chosen)
    st.selectbox(name, options, key=key, on_change=choose, label_visibility="collapsed", width=560)
    return chosen


def _source_in_url() -> Source | None:
    params = st.query_params
    return next((Source(kind, params[kind]) for kind in KINDS if kind in params), None)


def _budgets_input(question: Question) -> None:
    """Draw the box of budgets. Text that is refused stays in it, and changes nothing."""

    def read() -> None:
        try:
            set_param("budget", *parse_budgets(st.session_state["budgets"]))
            st.session_state.pop(_REFUSED_BUDGETS, None)
        except InvalidInput as error:
            refused = question.budgets, st.session_state["budgets"], str(error)
            st.session_state[_REFUSED_BUDGETS] = refused

    budgets, typed, reason = st.session_state.get(_REFUSED_BUDGETS, (None, "", ""))
    is_refused = budgets == question.budgets
    st.session_state["budgets"] = typed if is_refused else " ".join(map(str, question.budgets))
    st.text_input(
        "Budgets in tokens",
        key="budgets",
        on_change=read,
        placeholder="Chosen for you; or type 3000 4000 8k",
        help="Each policy runs at these. The search tries others too, and may advise one.",
    )
    if is_refused:
        show_error(reason)
