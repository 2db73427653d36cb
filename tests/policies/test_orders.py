"""What sets each order of eviction apart. `test_contract` has all that they share."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from importlib.resources import files

import pytest

from memory_core import InvalidInput, Memory, PromptTooLarge, fit
from memory_core.analysis.misses import needs_by_step
from memory_core.analysis.replay import replay
from memory_core.analysis.timeline import Timeline
from memory_core.messages import readable
from memory_core.policies import Window, lru
from memory_core.transcripts import read_bytes
from tests.finding import find
from tests.talk import (
    assistant,
    call,
    chat_under,
    held,
    result,
    small_talk,
    system,
    text_of,
    timeline,
    told,
    turns,
    user,
)

SAMPLE = files("memory_core.scenarios.transcripts") / "coding-agent.jsonl"
TASK = user("Make the totals in the invoice add up, and change nothing else.")


def source(name, lines=60):
    return "".join(f"    {name}_{n} = compute({name}_{n - 1}, step={n})\n" for n in range(lines))


def read(path, text):
    return [call("c", arguments=json.dumps({"path": path})), result("c", text)]


def commands(*outputs):
    """An agent without tools, whose observations are user messages."""
    return [m for text in outputs for m in (assistant("Next:\n```sh\nmake\n```"), user(text))]


def real(spec, *messages):
    chat = Memory(policy=spec).conversation("c")
    chat.add(*messages)
    return chat


def test_middle_out_keeps_both_ends():
    chat = chat_under("middle-out:max_tokens=50", turns(9, 5))
    assert held(chat) == [0, 1, 2, 3, *range(12, 18)]
    assert chat.evictions()[0].explanation.endswith("it was nearest to the middle of the window.")


def test_largest_takes_the_large_round_and_leaves_its_turn():
    chat = chat_under(
        "largest:max_tokens=60", user(), call("c"), result("c", "t" * 40), assistant()
    )
    chat.add(turns(3, 4))
    assert held(chat) == [0, *range(3, 10)]
    assert chat.evictions()[0].explanation.endswith("at 41 tokens, its round was the largest.")


def test_random_follows_its_seed():
    one, again, other = (
        held(chat_under(f"random:max_tokens=20,seed={seed}", turns(40))) for seed in (1, 1, 2)
    )
    assert one == again != other


def test_lru_keeps_what_the_talk_returns_to():
    messages = told("My greyhound is called Pixel.")
    for turn in range(8):
        messages += small_talk(8)[2 * turn : 2 * turn + 2]
        messages += told("The greyhound is asleep.") if turn % 2 else []
    assert "Pixel" in text_of(real("lru:max_tokens=150", messages).prompt())
    assert "Pixel" not in text_of(real("window:max_tokens=150", messages).prompt())


def test_lru_weighs_only_the_oldest_rounds_of_a_long_turn(monkeypatch):
    weighed, last_use = [], lru._Mentions.last_use
    monkeypatch.setattr(
        lru._Mentions, "last_use", lambda *args: weighed.append(args) or last_use(*args)
    )
    rounds = [m for n in range(300) for m in read(f"file_{n}", f"see file_{n + 1}")]
    chat = real("lru:max_tokens=4000", TASK, *rounds)
    assert len(chat.prompt().messages) > 200
    assert 0 < len(weighed) <= 5 * len(chat.evictions())


@pytest.mark.parametrize("options", ["", ",mask_tools_after=2", ",keep_first=1"])
def test_lru_decides_alike_with_a_kept_index_and_a_new_one(options, monkeypatch):
    messages = []
    for turn in range(25):
        messages += [user(f"Now for part_{turn % 7}.")]
        for n in range(turn % 4):
            messages += read(f"file_{turn * n % 11}", f"see file_{(turn + n) % 13} " * 9)
        messages += [assistant(f"Done with file_{turn % 5}.")]

    def explanations():
        chat = real(f"lru:max_tokens=500{options}", messages)
        return [each.explanation for each in chat.evictions()], chat.prompt().messages

    kept = explanations()
    monkeypatch.setattr(Window, "borrowed", lambda _, kind: nullcontext(kind()))
    assert kept[0]
    assert explanations() == kept


def test_lru_names_the_step_of_the_last_mention():
    rounds = [*read("a", "see old_name"), *read("old_name", "ok")]
    rounds += [m for n in range(6) for m in read(f"file_{n}", "ok")]
    explanation = real("lru:max_messages=13", TASK, *rounds).evictions()[0].explanation
    assert explanation.endswith("nothing has mentioned it since step 1.2.")


def test_ranked_drops_the_older_copy_of_a_file_before_an_older_file():
    first, second = read("src/a.py", source("tax")), read("src/b.py", source("fee"))
    chat = real("ranked:max_tokens=2500,evict_to=0.9", TASK, *first, *second, *second)
    prompt = text_of(chat.prompt())
    assert (prompt.count("tax_30 ="), prompt.count("fee_30 =")) == (1, 1)


def test_ranked_keeps_a_persons_words_over_a_tools_and_keeps_lines_whole():
    wish = "Please never touch anything to do with the rounding, whatever you find."
    rounds = [m for n in range(12) for m in read(f"src/{n}.py", source(f"part{n}"))]
    chat = real("ranked:max_tokens=2500", TASK, assistant("Yes."), user(wish), *rounds[:8])
    chat.add(assistant("So far so good."), user("Go on."), assistant("Yes."), user("On."), *rounds)
    assert [m.text for m in chat.window() if m.kind == "user"][:2] == [TASK["content"], wish]
    cut = [message for message in chat.window() if message.whole]
    assert cut
    for message in cut:
        marks = {x for x in message.text.splitlines() if x not in message.whole.text.splitlines()}
        assert all(mark.startswith("[... ") and mark.endswith(" omitted]") for mark in marks)


@pytest.mark.parametrize("opening", [[], [user("Hi"), assistant("Hello! What shall I do?")]])
def test_ranked_keeps_the_task_whole_among_observations(opening):
    task = user("".join(f"Rule {n}: the totals must add up.\n" for n in range(60)))
    outputs = [source(f"out{n}", 400 if n == 5 else 40) for n in range(12)]
    for step in real(
        "ranked:max_tokens=2000", system(), *opening, task, *commands(*outputs)
    ).steps()[1:]:
        assert task in step.prompt.messages
        assert (step.too_large, step.prompt.tokens <= 2000) == (None, True)


@pytest.mark.parametrize("output", [read("a", source("x", 400)), commands(source("x", 400))])
@pytest.mark.parametrize("name", ["window", "lru", "largest", "summary"])
def test_oversize_output_is_cut_to_fit_only_if_the_policy_may(name, output):
    with pytest.raises(PromptTooLarge):
        fit([TASK, *output], f"{name}:max_tokens=500")
    for spec in (f"{name}:max_tokens=500,shorten_oversize=true", "ranked:max_tokens=500"):
        prompt = fit([TASK, *output], spec)
        assert prompt.tokens <= 500
        assert "x_0 =" in text_of(prompt)
        assert "lines omitted]" in text_of(prompt)


LOG = "".join(
    f"12:{n:03} ERROR the disk is full\n" if n == 99 else f"12:{n:03} INFO served ord_{n}\n"
    for n in range(300)
)


def test_oversize_output_keeps_what_was_asked_for_and_what_stands_out():
    prompt = fit([user("Why did ord_141 fail?"), *read("a", LOG)], "ranked:max_tokens=900")
    assert "served ord_141" in text_of(prompt)
    assert "the disk is full" in text_of(prompt)
    assert prompt.tokens > 650


def test_find_blames_the_shortening_for_a_line_that_no_prompt_had():
    rounds = [m for n in range(9) for m in read(f"src/{n}.py", source(f"part{n}", 20))]
    chat = real("ranked:max_tokens=700", TASK, *read("a", LOG), *rounds, assistant())
    assert 2 not in held(chat)
    assert "Shortened from" in find(timeline(chat), "ord_200").answer


@pytest.mark.parametrize("log", [read("a", LOG), told(f"Leave the schema alone.\n{LOG}")])
def test_ranked_shortens_a_uniform_log_that_is_only_a_little_too_large(log):
    messages = [TASK, assistant("Yes."), user("Look."), *log, user("And?"), *read("b", "ok")]
    limit = fit(messages, "keep-all").tokens - 5
    prompt = fit(messages, f"ranked:max_tokens={limit}")
    assert prompt.tokens > limit / 2
    assert ("Leave the schema alone." in text_of(prompt)) == (log[0]["role"] == "user")


@pytest.mark.parametrize(
    ("fact", "filler"), [("My sister comes on Friday.", "ok"), ("我妹妹周五来。", "好")]
)
def test_ranked_keeps_a_fact_over_filler(fact, filler):
    chat = real("ranked:max_tokens=130", TASK, assistant(), told(fact)[0], assistant("Good. " * 9))
    chat.add(told(filler) * 12)
    assert fact in text_of(chat.prompt())


def test_ranked_shortens_a_long_reply_and_keeps_the_fact_before_it():
    advice = assistant("There are many steep streets, so plan each walk with some care. " * 5)
    chat = real("ranked:max_tokens=170", TASK, assistant(), user("My mother uses a wheelchair."))
    chat.add(advice, *[user("thanks"), assistant("You are welcome! Anything else?")] * 6)
    assert "wheelchair" in text_of(chat.prompt())


def test_ranked_keeps_the_line_that_stands_out_in_an_older_log():
    rounds = [m for n in range(3) for m in read(f"src/{n}.py", source(f"part{n}"))]
    prompt = fit([TASK, *read("a", LOG), *rounds], "ranked:max_tokens=3500")
    assert "the disk is full" in text_of(prompt)


def test_a_persons_oversize_message_is_never_cut():
    with pytest.raises(PromptTooLarge):
        fit([*small_talk(2), user(source("x", 400))], "ranked:max_tokens=500")


def test_ranked_gives_the_same_prompts_under_any_hash_seed():
    arguments = ["replay", str(SAMPLE), "--policy", "ranked:max_tokens=5000", "--json"]
    outputs = {
        subprocess.check_output(
            [sys.executable, "-m", "memory_core.cli", *arguments],
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in ("1", "2")
    }
    assert len(outputs) == 1
    assert json.loads(outputs.pop().splitlines()[-1])["shortened"]


def test_clairvoyant_keeps_the_line_that_a_later_reply_copies():
    line = source("tax").splitlines()[41].strip()
    rounds = [m for n in range(6) for m in read(f"src/{n}.py", source(f"part{n}"))]
    edit = call("c", arguments=json.dumps({"old": line}))
    chat = real("clairvoyant:max_tokens=2000", TASK, *read("a", source("tax")), *rounds, edit)
    assert any(line in readable(message) for message in chat.steps()[-1].prompt.held())
    assert "tax_20 =" not in text_of(chat.steps()[-1].prompt)


@pytest.mark.parametrize(
    "act",
    [
        lambda chat: chat.prompt("And now?"),
        lambda chat: chat.add(turns(1)),
        lambda _: fit(turns(2), "clairvoyant"),
        lambda _: real("window", turns(1)).set_policy("clairvoyant"),
    ],
)
def test_clairvoyant_refuses_a_conversation_that_goes_on(act):
    chat = real("clairvoyant", turns(2))
    with pytest.raises(InvalidInput, match="only on a finished transcript"):
        act(chat)
    assert len(chat.history()) == 4


def test_the_policies_differ_on_the_sample():
    [transcript] = read_bytes(SAMPLE.read_bytes(), "sample.jsonl")
    misses = {}
    for name in ("window", "ranked", "clairvoyant"):
        timeline = Timeline(replay(transcript, f"{name}:max_tokens=6000,evict_to=0.8"))
        misses[name] = sum(bool(step.missed) for step in needs_by_step(timeline))
    assert misses["clairvoyant"] <= misses["ranked"] < misses["window"]
