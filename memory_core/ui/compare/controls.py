"""Compare's controls for the source, the policies and the facts."""

from collections import Counter

import streamlit as st

from memory_core.analysis.compare.own_facts import OwnFacts, check_applied, parse_fact
from memory_core.analysis.compare.search import MASKING, USUAL
from memory_core.engine import Memory, listing
from memory_core.errors import InvalidInput
from memory_core.hosting.watching import watch_of
from memory_core.messages import counted, excerpt
from memory_core.policies.spec import in_words
from memory_core.scenarios.transcripts import TITLES
from memory_core.ui.common.escaping import by_label, escape_markdown, printable
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.links import RECORDING, recording_key, recording_title
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.common.uploads import (
    cache_definitions,
    file_or_none,
    sample_labels,
    session_uploads,
)
from memory_core.ui.compare.question import MOST_TOKENS, Question, bound, set_param
from memory_core.ui.compare.sources import KINDS, LoadedSource, Source

_MOST_LISTED = 200
_MOST_STRIKABLE = 2000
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
# The others are about one source's content, and go with it.
_CARRIED = ("policy", "keep", "limit", "prices")


def source_choice(memory: Memory) -> tuple[Source, str]:
    """Draw the list of sources, and return the chosen one and its label."""
    params = st.query_params
    source = next((Source(kind, params[kind]) for kind in KINDS if kind in params), None)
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
    carried = {k: st.query_params.get_all(k) for k in _CARRIED if k in st.query_params}
    st.query_params.from_dict({source.kind: printable(source.name), **carried})


def goal_inputs(question: Question) -> None:
    keep = bound("keep", question.keep)
    st.number_input("Facts to keep, %", 0.0, 100.0, step=1.0, format="%g", width=112, **keep)


def policies_popover(question: Question) -> None:
    with st.popover("Policies", icon=":material/tune:"), st.container(width=560), error_boundary():
        offered = list(dict.fromkeys([*_OFFERED, *question.policies]))
        specs = by_label(map(in_words, offered), offered)
        st.session_state["policies"] = [k for k, spec in specs.items() if spec in question.policies]
        st.multiselect(
            "Policies",
            specs,
            key="policies",
            on_change=lambda: set_param("policy", *map(specs.get, st.session_state["policies"])),
            placeholder="The usual ones: windows, summary and recall",
            help="One without a limit runs at each budget, and its best budget is searched for.",
        )
        st.session_state["budgets"] = " ".join(map(str, question.budgets))
        st.text_input(
            "Budgets in tokens",
            key="budgets",
            on_change=lambda: set_param("budget", *st.session_state["budgets"].split()),
            placeholder="Chosen to suit the conversations; or, say, 1000 2000 4000",
        )
        st.number_input(
            "Of a large file, take random conversations up to this many messages (0 for all)",
            0,
            MOST_TOKENS,
            step=1000,
            **bound("size", question.size),
        )
        with st.expander("Add any other policy"):
            if added := policy_form("compare", "window:max_tokens=2000", "Add", is_replay=True):
                set_param("policy", *(question.policies or USUAL), added)
                st.rerun()


def facts_popover(question: Question, loaded: LoadedSource) -> None:
    changes = len(question.own) + len(question.struck)
    label = f"Facts ({changes})" if changes else "Facts"
    with st.popover(label, icon=":material/checklist:"), st.container(width=520):
        for number, fact in enumerate(question.own):
            others = [each for each in question.own if each != fact]
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(escape_markdown(fact.sentence), width="stretch")
                st.button("Remove", f"fact:{number}", on_click=set_param, args=("fact", *others))
        with error_boundary():
            _add_fact(question, loaded)
        uses = Counter(need.value for each in loaded.conversations for need in each.facts.needed)
        values = [*question.struck, *(value for value, _ in uses.most_common(_MOST_STRIKABLE))]
        st.session_state["struck"] = list(question.struck)
        st.multiselect(
            "Strike values that are no facts",
            list(dict.fromkeys(map(printable, values))),
            key="struck",
            on_change=lambda: set_param("strike", *st.session_state["struck"]),
            placeholder="Type or choose a value that was found",
            accept_new_options=True,
        )


def definitions_request(loaded: LoadedSource) -> None:
    """Ask for the tool definitions, if there are tool calls without them."""
    if "tools" in st.query_params:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Your tool definitions count wherever there were none.", width="content")
            st.button("Remove them", type="tertiary", on_click=set_param, args=("tools",))
    if not any(conversation.lacks_tools for conversation in loaded.conversations):
        return
    with st.container(horizontal=True, vertical_alignment="center", key="no_definitions"):
        st.caption(
            "⚠ There are tool calls here but no tool definitions, which every real prompt carries.",
            width="content",
        )
        popover = st.popover("Add the definitions", type="tertiary")
    with popover, st.container(width=520), error_boundary(), st.form("definitions", border=False):
        file = st.file_uploader("A JSON file of them")
        text = st.text_area("Or paste them", placeholder='[{"type": "function", "function": …}]')
        if st.form_submit_button("Count them", type="primary"):
            given = (file.getvalue(), file.name) if file else (text, "The pasted text")
            set_param("tools", cache_definitions(*given))
            st.rerun()


def _add_fact(question: Question, loaded: LoadedSource) -> None:
    form = st.form(f"fact_form:{len(question.own)}", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("This text must be in the prompt", placeholder="48213")
        at = st.text_input("At turn", placeholder="Once said", width=100).strip()
        is_asked = st.form_submit_button("Add fact", type="primary")
    if is_asked:
        fact = parse_fact(f"{text}@{at}" if at else text)
        if at and fact.at != at:
            raise InvalidInput(f"A turn is a number such as 40 or 14.2, not {excerpt(at, 20)!r}.")
        check_applied(
            [fact],
            [OwnFacts(conversation.keep_all, [fact]) for conversation in loaded.conversations],
        )
        set_param("fact", *question.own, fact)
        st.rerun()
