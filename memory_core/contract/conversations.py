"""Contract checks of a `Memory` on the store. Each reads through a new one, with nothing cached."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from memory_core.contract.logs import expect_equal
from memory_core.engine import Memory
from memory_core.json_data import Json
from memory_core.models.quoting_reader import quoting_reader
from memory_core.stores import Store

_CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n": []}'}}
_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
_EVERY_KIND: list[Json] = [
    {"role": "developer", "content": "{braces} <|endoftext|> %s $1 :name ?"},
    {"role": "user", "content": "😀 你好 \0 \ud800 é\r\n", "name": "Klaus"},
    {"role": "assistant", "content": None, "tool_calls": [_CALL], "reasoning": "Hm."},
    {"role": "tool", "tool_call_id": "c1", "content": ""},
    {"role": "assistant", "content": "Done.", "unknown": {"$a.b": [2**70, 0.1, {}]}},
    {"role": "user", "content": [{"type": "text", "text": "And this?"}, _IMAGE]},
]
_DAY = 86_400


def _turn(text: str) -> list[Json]:
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]


def _turns(turns: int) -> list[Json]:
    return [each for n in range(turns) for each in _turn(f"Why is the sea so {'very ' * n}blue?")]


def every_kind_of_message_keeps_its_order_text_and_time(store: Store) -> None:
    times = [datetime(2041 - n, 1, 2, 3, 4, 5, 54_321, UTC) for n in range(len(_EVERY_KIND))]
    for message, time in zip(_EVERY_KIND, times, strict=True):
        Memory(store).conversation("c").add(message, created_at=time, metadata={"\0.": [1]})
    Memory(store).conversation("c").set_policy("window:max_messages=2")
    history = Memory(store).conversation("c").history()
    found = [(each.to_openai(), each.created_at, each.metadata) for each in history]
    wanted = [(*x, {"\0.": [1]}) for x in zip(_EVERY_KIND, times, strict=True)]
    expect_equal("The history", found, wanted)


def summaries_vectors_and_profiles_are_kept_until_a_delete(store: Store) -> None:
    embedded: list[str] = []

    class Embedder:
        name = "lengths"

        def __call__(self, texts: Sequence[str]) -> list[list[float]]:
            embedded.extend(texts)
            return [[1.0, float(len(text))] for text in texts]

    def memory() -> Memory:
        policy = "hybrid:max_tokens=300,retriever=semantic,profile=true"
        return Memory(store, policy, embedder=Embedder())

    chat = memory().conversation("old", owner="klaus")
    chat.add([*_turn("My name is Klaus."), *_turns(12)])
    chat.send("What is my name?", quoting_reader)
    embedded.clear()
    again = memory().conversation("old")
    found, wanted = ([step.prompt.messages for step in each.steps()] for each in (again, chat))
    expect_equal("The steps", found, wanted)
    expect_equal("The summary has the name", "Klaus" in again.summaries()[-1].text, True)
    again.prompt("Who am I?")
    expect_equal("What had to be embedded", embedded, ["Who am I?"])
    new = memory().conversation("new", owner="klaus")
    expect_equal("The profile has the name", "Klaus" in str(new.prompt("Hello").messages), True)
    again.delete()
    expect_equal("What a delete left", store.scopes(), [])


def conversations_are_listed_newest_first(store: Store) -> None:
    for time, id in enumerate(("alice", "Alice", "alice ", "爱丽丝", "alice")):
        Memory(store, clock=float(time).__float__).conversation(id).add(_turn(id))
    pages = [[each.id for each in Memory(store).conversations(3, at)] for at in (0, 3)]
    expect_equal("The pages", pages, [["alice", "爱丽丝", "alice "], ["Alice"]])


def a_conversation_expires_whole_unless_it_is_written(store: Store) -> None:
    def on_day(day: int, ttl: str | None = None) -> Memory:
        return Memory(store, clock=lambda: day * _DAY, ttl=ttl)

    with on_day(0, "30d") as memory:
        memory.conversation("idle", owner="klaus").add(_turn("My name is Klaus."))
        memory.conversation("unasked").add(_turns(2))
        memory.conversation("busy").add(_turns(2))
    on_day(29).conversation("busy").add(_turns(1))
    expect_equal("Its size on the last day", len(on_day(29).conversation("idle").history()), 2)
    expect_equal("The profile after that", on_day(30).profile("klaus").lines(), [])
    expect_equal("The history after that", on_day(30).conversation("idle").history(), [])
    others = [(each.id, len(each.history())) for each in on_day(58).conversations()]
    expect_equal("The others", others, [("busy", 6)])
    expect_equal("What a search finds at last", on_day(59).search(), [])
    expect_equal("What was not erased", store.scopes(), [])


def search_finds_by_text_role_time_and_metadata(store: Store) -> None:
    texts = ("My ORDER is 48213.", "订单号是多少", "100% sure_thing", "Ｏｒｄｅｒ \0 again")
    for n, text in enumerate(texts):
        metadata = {"n": n, "topic": f"Topic {text}", "flags": {"vip": n == 1}}
        chat = Memory(store, clock=float(n).__float__).conversation("ab"[n // 2])
        chat.add(_turn(text), metadata=metadata, created_at=n * _DAY)
    queries: list[tuple[dict[str, Any], str]] = [
        ({"text": "order"}, "b2 a0"),
        ({"text": "单号"}, "a2"),
        ({"text": "%"}, "b0"),
        ({"text": "order", "conversation": "a"}, "a0"),
        ({"role": "assistant", "since": _DAY, "until": 3 * _DAY}, "b1 a3"),
        ({"role": "user", "metadata": {"flags.vip": True}}, "a2"),
        ({"role": "user", "metadata_text": {"topic": "TOPIC 订单"}}, "a2"),
        ({"role": "user", "metadata_range": {"n": (1, 2)}}, "b0 a2"),
        ({"limit": 3, "offset": 3}, "b3 a0 a1"),
    ]
    for query, wanted in queries:
        found = (f"{hit.conversation}{hit.message.seq}" for hit in Memory(store).search(**query))
        expect_equal(f"The hits for {query}", " ".join(found), wanted)
