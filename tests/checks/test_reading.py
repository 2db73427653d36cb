import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import InvalidInput
from memory_core.scenarios.reading import files_in, read_path, read_scenarios
from tests.checks.scenarios import ASK, EXAMPLE, history, scenario, steps


@pytest.mark.parametrize(
    "text", ["0048213", "no", "1.10", "null", "~", "2025-01-02", "12:30", "1e3", "0x1F", "=", "<<"]
)
def test_text_stays_as_typed(text):
    found = steps(f"- user: {text}\n  expect:\n    reply_lacks: [{text}]", f"name: {text}")
    assert (found.name, found.moves[0].action.user) == (text, text)
    assert found.expectations[0].value == text


def test_arguments_keep_their_text():
    made = history("- user: Hi\n  calls: {name: f, arguments: {id: 007, on: no}, result: 1.10}\n")
    assert made[1]["tool_calls"][0]["function"]["arguments"] == '{"id":"007","on":"no"}'
    assert made[2]["content"] == "1.10"


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("name:", "nmae:", 1, "did you mean name?"),
        ("name: ", "name:\xa0", 1, "a no-break space"),
        ("name:", "```yaml\nname:", 1, "remove any ``` lines"),
        ("prompt_lacks", "prompt_lack", 11, "did you mean prompt_lacks?"),
        ("- filler", "- filer", 7, "did you mean filler?"),
        ("filler: 20", "filler: many", 7, "a whole number from 0 to 10,000, not 'many'"),
        ("filler: 20", "filler: -1", 7, "a whole number"),
        ("filler: 20", "filler: 99999999", 7, "a whole number"),
        ("filler: 20", "wait: soon", 7, "a duration such as 90s"),
        ("filler: 20", "clear: false", 7, "can only be true"),
        ("filler: 20", "pin: 99", 7, "no earlier step of this conversation says '99'"),
        ("filler: 20", "transcript: /etc/hostname", 7, "no transcript file can be read here"),
        ("filler: 20", "just words", 7, 'a step takes keys such as "user: ..."'),
        ("filler: 20", "{}", 7, "a step takes keys"),
        ("valid: true", "valid: maybe", 15, "true or false, not 'maybe'"),
        ("max_tokens: 300", "max_tokens: [300]", 14, "not a list"),
        ("password", "", 11, "prompt_lacks is empty"),
        ("password", "[]", 11, "an empty list"),
        ("password", "{a: b}", 11, "takes text, not keys"),
        ("reply_lacks", "prompt_lacks", 13, "given twice; make it a list"),
        ("      valid", "    expect:\n      valid", 15, "merge this one into the one at line 9"),
        ("name: ", "name\uff1a", 1, 'after name is a full-width one; use ":"'),
        ("system: ", "system\uff1a", 3, "after system is a full-width one"),
        ("steps:", "steps\uff1a", 4, "after steps is a full-width one"),
        ("- user: ", "- user\uff1a", 5, "after user is a full-width one"),
        ("assistant: ", "assistant\uff1a ", 6, "after assistant is a full-width one"),
        ("filler: ", "filler\uff1a", 7, "after filler is a full-width one"),
        ("window:max_tokens=300", "windw", 2, "did you mean window?"),
        ("filler: 20", "wait: 90", 7, "a duration such as 90s"),
        ("is 0048213.", "is # 0048213.", 5, "would drop '# 0048213.' as a comment"),
        ("window:max_tokens=300", "[window:max_tokens=9,evict_to=0.5]", 2, "a comma ends a policy"),
        ("is 0048213.", "is #0048213.", 5, "would drop '#0048213.' as a comment"),
        ("is 0048213.", "is: 0048213.", 5, "a colon and a space needs quotes"),
        ("My order number is", "!important", 5, "put the text in quotes"),
        ("My order number is", "&more", 5, "put the text in quotes"),
        ("My order number is 0048213.", "*sigh", 5, "put the text in quotes"),
        ("My order number is 0048213.", '"open', 5, "a quote opens here"),
        ("sorry", "'sorry", 13, "close the quote or bracket"),
        ("My order number is 0048213.", r'"\U00110000"', 5, "write each backslash twice"),
        ("My order number is 0048213.", r'"\U99999999"', 5, "write each backslash twice"),
        ("filler: 20", "\n  - ".join(["pin: order"] * 101), 107, "over 100 pin steps"),
        ("My order number is 0048213.", "\x07", 5, "a control character"),
        ("My order number is 0048213.", "[" * 200 + "]" * 200, 5, "limit of 100 levels"),
        ("    assistant", "\tassistant", 6, "not tabs"),
        ("    assistant", "  - assistant", 6, "belongs to the step above"),
        ("    assistant: Thanks, noted.", "    filler: 2", 6, "cannot share a step with user"),
        ("    expect:", "  - expect:", 9, "expect belongs to a step with user"),
        ("      prompt_contains", "    valid: true\n    x:\n      y", 10, 'under "expect:"'),
        ("system: You are a support agent.", "tools: nonsense", 3, "tools"),
    ],
)
def test_a_mistake_is_refused_with_file_line_and_a_suggestion(old, new, line, words):
    with pytest.raises(InvalidInput) as refusal:
        scenario(EXAMPLE.replace(old, new, 1))
    assert str(refusal.value).startswith(f"s.yaml, line {line}: ")
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "line 1: it is empty"),
        ("name: x", "line 1: a scenario lacks steps"),
        ("steps:\n- user: Hi", "line 1: this scenario expects nothing"),
        ("steps:\n- user: Hi\n  expect: {}", "line 3: expect is empty"),
        ("steps:\n- user: Hi\n  expect:", "line 3: expect takes keys"),
        ("steps:\n  user: Hi", "line 1: steps takes a list"),
        ("- user: Hi", "line 1: a scenario takes keys"),
        ("steps:\n- user: a\n- owner: b\n  conversation: main", "line 3: the conversation 'main'"),
    ],
)
def test_a_file_that_could_test_nothing_is_refused(text, words):
    with pytest.raises(InvalidInput, match=words):
        scenario(text)


def test_a_scenario_runs_no_code(tmp_path):
    mark = tmp_path / "ran"
    with pytest.raises(InvalidInput, match="line 1"):
        scenario(f"name: !!python/object/apply:os.mkdir ['{mark}']\nsteps:\n{ASK}")
    assert not mark.exists()


@given(
    st.integers(0, len(EXAMPLE)),
    st.integers(0, 12),
    st.text("-:#[]{}\"'&*!|>\n \t\\ux0", max_size=4),
)
def test_any_slip_gives_a_scenario_or_a_line(at, cut, typed):
    try:
        found = read_scenarios(EXAMPLE[:at] + typed + EXAMPLE[at + cut :], "s.yaml")
    except InvalidInput as error:
        found = str(error)
    assert found.startswith("s.yaml, line ") if isinstance(found, str) else found[0].expectations


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_file_reads_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "订单.memory.yaml"
    text = "steps:\n- user: |\n    我的订单号\n    是多少\n  expect: {reply_lacks: 对不起}\n"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    [found] = read_path(path)
    assert (found.name, found.moves[0].action.user) == ("订单", "我的订单号\n是多少\n")
    assert found.policies == ("window:max_tokens=4000",)


def test_a_file_may_hold_several():
    first, second = read_scenarios(f"---\n{EXAMPLE}---\nname: Two\nsteps:\n{ASK}---\n", "s.yaml")
    assert (first.line, second.line, second.name) == (2, 18, "Two")


def test_a_folder_gives_its_yaml_and_tells_scenarios_from_the_rest(tmp_path):
    files = {
        "a.memory.yaml": "",
        "b/c.yml": EXAMPLE,
        "ci.yaml": "jobs:\n  x:\n    steps: []",
    }
    files["lesson.yaml"] = f"lanes: []\n{EXAMPLE}"
    for name, text in {
        **files,
        ".git/d.yaml": EXAMPLE,
        "e.txt": EXAMPLE,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    found = {path.name: is_ours for path, is_ours in files_in(tmp_path)}
    assert found == {"a.memory.yaml": True, "c.yml": True, "ci.yaml": False, "lesson.yaml": False}


@pytest.mark.parametrize("name", [r'"a\0b"', r'"\ud800"', "a" * 300])
def test_a_transcript_that_no_file_could_be_named_is_refused_at_its_line(tmp_path, name):
    (path := tmp_path / "s.yaml").write_text(f"steps:\n- transcript: {name}", encoding="utf-8")
    with pytest.raises(InvalidInput, match=r"s\.yaml, line 2: "):
        read_path(path)
