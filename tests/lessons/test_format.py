import pytest

from memory_core import quoting_reader
from memory_core.analysis.checker import PROBLEMS
from memory_core.errors import InvalidInput
from memory_core.scenarios.lessons.lesson import READER_WORDS, WORDS
from memory_core.scenarios.lessons.reading import read_lesson
from memory_core.ui.learn.pictures import picture_html
from tests.lessons.example import DOCS, EXAMPLE, GERMAN_WORDS, changed, line_of, ran

POLICY, FILLER, ASK = "window:max_messages=5", "- filler: 5", "- user: What is my door code?"


def test_the_example_in_the_docs_is_true():
    found = ran(EXAMPLE)
    assert found.falsehoods == ()
    assert found.outcomes[0].fill(found.lesson.reveal).startswith("The pin keeps it, and 8 younger")
    assert found.outcomes[1].fill(found.lesson.options[1].note) == "The code leaves after turn 3."


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("takeaway:", "takeway:", "did you mean takeaway?"),
        ("{a.left}", "{a.leftt}", "did you mean a.left?"),
        ("{a.left}", "{b.left}", "cannot show {b.left}"),
        ("{a.left}", "{a.left.__class__}", "cannot show"),
        ("title: Pins", "title: Pins {a.left}", "takes no placeholders"),
        ("title: Pins", "title: " + "x" * 121, "over 120 characters"),
        ("a.prompt has 7741", "it is sent", "a claim compares a figure"),
        ("a.prompt has 7741", "a.tokens has 7741", "use one of a.reply"),
        ("a.prompt has 7741", "a.tokens < a.limitt", "did you mean a.limit?"),
        ("a.prompt has 7741", f"[{'a.left = 1, ' * 11}]", "may have 10 entries"),
        ('text: "No"', 'right: yes\n    text: "No"', "only one entry"),
        (POLICY, "window:max_mesages=5", "max_messages"),
        (POLICY, "recall:retriever=semantic", "without any model or download"),
        (POLICY, "summary:summariser=model", "without any model or download"),
        (POLICY, "summary:summariser=model,instruction=" + "x" * 500, "over 500 characters"),
        (FILLER, "- transcript: chat.json", "no transcript file can be read here"),
        (ASK, "- clear", "must end with user or filler"),
        ("takeaway:", "picture: costs\ntakeaway:", "did you mean cost?"),
        ("takeaway:", "words: {nxt: Weiter}\ntakeaway:", "did you mean next?"),
        ("takeaway:", "words: {left: 'in {runde}'}\ntakeaway:", "use one of turn"),
        ("takeaway:", "size: mesages\ntakeaway:", "did you mean messages?"),
        ("takeaway:", "idea_steps: 4\ntakeaway:", "from 1 to 3"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_refused_at_its_line(old, new, says):
    with pytest.raises(InvalidInput) as refusal:
        read_lesson(changed(old, new).encode(), "pins.yaml")
    assert str(refusal.value).startswith(f"pins.yaml, line {line_of(old, EXAMPLE)}: ")
    assert says in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("    right: true\n", "", "no choice is the right one"),
        ("    true_if: a.prompt has 7741\n", "", "claims nothing"),
        ('    pin: "{setting}"\n', "", "these options change nothing"),
        (ASK, f"{ASK}\n---\ntitle: Two", "a file holds one lesson"),
        (FILLER, "- filler: 99", "100 turns and tool calls, and this has 101"),
        (FILLER, "- {user: Hi, padding: 5001}", "5,000 tokens of padding"),
        (FILLER, "- reopen\n  - reopen\n  - reopen", "2 reopen steps"),
        (FILLER, "- clear\n  " * 60 + FILLER, "60 steps"),
        (FILLER, "- user: Hi " + "{setting} " * 5000, "20,000 characters"),
        (ASK, f"{ASK}\n    expect: {{prompt_lacks: [{'x, ' * 11}]}}", "10 expectations"),
        (ASK, f"{ASK}\n# {'x' * 64_000}", "over the limit of 64 KB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_lesson_that_is_pointless_or_too_much_work_is_refused(old, new, says):
    with pytest.raises(InvalidInput, match=says):
        read_lesson(changed(old, new).encode(), "pins.yaml")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("a.prompt has 7741", "a.left < a.limit", "but a.left is 8 and a.limit is 5."),
        ("a.reply lacks 7741", "a.reply has 7741", 'at "Not pinned", "a.reply has 7741" is false'),
        ("a.prompt lacks 7741", "a.left >= 8", "this choice is true, but is not marked"),
        ("a.reply lacks 7741", "a.reply lacks 7714", '"7714" is said nowhere in the steps; check'),
        ("a.reply lacks 7741", "a.reply lacks 7741\uff0ca.left = 0", 'set claims apart with ","'),
        ("a.reply lacks 7741", "a.faults lacks orfan", '"orfan" is no problem code'),
        ("{a.left}", "{a.left_at}", "{a.left_at}, which has no value there"),
        (ASK, f"{ASK}\n    expect: {{prompt_lacks: 7741}}", "fails. Memory sent it."),
    ],
)
def test_a_false_claim_is_named(old, new, says):
    [falsehood] = ran(changed(old, new)).falsehoods
    assert falsehood.startswith("pins.yaml, line ")
    assert says in falsehood


def test_an_expectation_holds_at_the_prediction_s_setting_or_at_its_own_option():
    shared = changed(ASK, f"{ASK}\n    expect: {{prompt_contains: 7741}}")
    assert ran(shared).falsehoods == ()
    steps = "steps:\n        - {user: Again, expect: {prompt_contains: door code is}}"
    [falsehood] = ran(changed("claim: a.reply lacks 7741", steps, shared)).falsehoods
    assert 'at "Not pinned", "prompt_contains: door code is" fails. Memory lost it.' in falsehood


@pytest.mark.parametrize(("limit", "tag"), [(5, "left after turn 3"), (6, "left at turn 4")])
def test_a_tag_says_whether_the_reply_or_the_next_message_pushed_it_out(limit, tag):
    found = ran(changed(POLICY, f"window:max_messages={limit}"))
    assert tag in picture_html(found, "try", 1)
    assert found.outcomes[1].figures["a.left_after"] == 3


def test_the_docs_list_every_word():
    assert [key for key, text in WORDS.items() if f"| `{key}` | {text} |" not in DOCS] == []


def test_a_setting_alone_needs_no_quotes():
    assert ran(changed('"{setting}"', "{setting}")).outcomes == ran(EXAMPLE).outcomes


def test_a_figure_s_own_braces_are_not_filled_again():
    text = changed("is 7741.", "is 7741 {a.tokens} {0} %s.", changed("{a.left}", "{a.reply}"))
    found = ran(text)
    assert "7741 {a.tokens} {0} %s" in found.outcomes[0].fill(found.lesson.reveal)


def test_a_prompt_that_cannot_fit_is_a_picture_too():
    for picture in ("prompt", "lanes", "cost"):
        found = ran(changed(POLICY, "window:max_tokens=1") + f"picture: {picture}\n")
        shown = picture_html(found, "reveal", 0)
        assert ("$0.00" if picture == "cost" else "cannot fit") in shown


def test_words_translate_the_picture_and_the_reader():
    found = ran(EXAMPLE + GERMAN_WORDS)
    assert "Du sagtest: &quot;My door code" in picture_html(found, "try", 0)
    assert "ging nach Runde 3" in picture_html(found, "try", 1)


def test_there_are_words_for_every_problem_and_every_reply():
    assert set(PROBLEMS) <= set(WORDS)
    fact, ask = "The code is 7741.", {"role": "user", "content": "What is the code?"}
    summary = f"[Summary of the conversation so far]\n{fact}\n[End of summary]\n\n"
    prompts = [
        [{"role": "user", "content": fact}],
        [ask],
        *([{"role": role, "content": fact}, ask] for role in ("user", "system", "tool")),
        [{"role": "user", "content": summary}, ask],
    ]
    for messages, phrase in zip(prompts, READER_WORDS.values(), strict=True):
        assert quoting_reader(messages).startswith(phrase)


UNPINNED = changed('    pin: "{setting}"\n', "").replace("7741.\n", "7741 {setting}.\n")


def test_a_policy_that_reads_ahead_is_answered_from_its_own_prompt():
    def reply(limit):
        text = changed("window:max_messages=5", f"clairvoyant:max_messages={limit}", UNPINNED)
        return ran(text).outcomes[0].figures["a.reply"]

    assert "7741" in reply(5)
    assert reply(1) == "Nothing in my prompt answers that."


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (EXAMPLE + "explore: true\n", "Explore takes one conversation"),
        (changed("window:", "clairvoyant:"), "a policy that reads ahead takes one conversation"),
    ],
    ids=["explore", "clairvoyant"],
)
def test_what_a_transcript_cannot_hold_is_refused(text, says):
    with pytest.raises(InvalidInput, match=says):
        ran(text)
