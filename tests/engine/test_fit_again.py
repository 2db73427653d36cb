import copy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_core import InvalidInput, PromptTooLarge, fit
from memory_core.engine import fitting, forget_lists
from memory_core.scenarios.transcripts import sample_bytes
from tests.talk import TOOLS, assistant, by_length, small_talk, system, told, user

RUN = json.loads(sample_bytes("coding-agent").splitlines()[0])["messages"][:40]
CHAT = [
    system(),
    *told("My dog is Bruno."),
    *small_talk(6),
    system("Now in French."),
    *small_talk(5),
]
SPECS = [
    *(f"{name}:max_tokens={{}}" for name in ("window", "lru", "ranked", "random", "middle-out")),
    *(f"{name}:max_tokens={{}}" for name in ("summary", "recall", "hybrid", "langchain-trim")),
    "window:max_tokens={},evict_to=0.6,mask_tools_after=2,max_age=1s",
    "langchain-summary:trigger={},keep=4",
    "langchain-clear-tools:trigger={}",
]


@pytest.fixture(autouse=True)
def nothing_held():
    forget_lists()


def outcome(messages, spec, **options):
    try:
        prompt = fit(messages, spec, **options)
    except PromptTooLarge as error:
        return str(error)
    return prompt.messages, prompt.tokens


def assert_as_if_fresh(messages, spec, **options):
    sizes = range(2, len(messages) + 1)
    grown = {size: outcome(messages[:size], spec, **options) for size in sizes}
    for size in sizes[::-3]:
        forget_lists()
        assert grown[size] == outcome(messages[:size], spec, **options), size


@pytest.mark.parametrize("spec", SPECS)
def test_a_growing_list_gets_the_prompts_of_fresh_calls(spec):
    assert_as_if_fresh(RUN, spec.format(2500), tools=TOOLS)
    assert_as_if_fresh(CHAT, spec.format(200), context="It is Monday.")


def test_so_does_one_that_gains_signed_thinking():
    def signed(text):
        thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}
        return assistant([thinking, {"type": "text", "text": text}])

    later = [signed(m["content"]) if m["role"] == "assistant" else m for m in small_talk(8)]
    messages = [*small_talk(3), *later]
    assert_as_if_fresh(messages, "hybrid:max_tokens=300", context="It is Monday.")


def test_only_the_new_messages_are_counted():
    counted = []

    def counter(message):
        counted.append(message["content"])
        return by_length(message)

    fit(CHAT, "keep-all", counter=counter)
    counted.clear()
    fit([*CHAT, user("And now?")], "keep-all", counter=counter)
    assert counted == ["And now?"]


def test_a_changed_message_or_setting_is_never_answered_from_what_is_held():
    messages = copy.deepcopy(CHAT)
    prompt = fit(messages, "keep-all")
    prompt.messages[2]["content"] = "Changed in the prompt."
    assert fit(messages, "keep-all").messages == CHAT
    messages[1]["content"] = "My dog is Rex."
    assert fit(messages, "keep-all").messages == messages
    assert fit(messages[:3], "keep-all").messages == messages[:3]
    assert len(fit(messages, "window:max_messages=4").messages) == 4


def test_a_bad_new_message_is_numbered_as_in_the_whole_list():
    fit(CHAT)
    with pytest.raises(InvalidInput, match=f"Message {len(CHAT) + 1}"):
        fit([*CHAT, {"role": "wizard", "content": "Hm."}])


def test_threads_that_go_on_from_one_list_each_get_their_own_prompt():
    fit(CHAT, "keep-all")
    lists = [[*CHAT, user(f"Question {n}"), assistant(f"Answer {n}")] for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda each: fit(each, "keep-all").messages, lists)) == lists


def test_what_is_held_is_bounded_in_number_and_in_size():
    for number in range(80):
        fit([user(f"Hello {number}")])
    assert 0 < len(fitting._recent.values()) <= 64
    for number in range(20):
        fit([user(f"{number}" + "x" * 4_000_000)], "keep-all", counter=lambda _: 1)
    assert 0 < len(fitting._recent.values()) <= 16
