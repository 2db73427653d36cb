import base64
import io

import pytest
from PIL import Image
from tiktoken_ext import openai_public

from memory_core import InvalidInput, Memory, PromptTooLarge, fit
from memory_core.counting import ENCODINGS, make_counter
from memory_core.counting.vocabularies import encoding
from tests.talk import assistant, call, chat_under, result, system, user

count = make_counter("o200k_base").message


def tokens(text):
    return len(encoding("o200k_base").encode_ordinary(text))


@pytest.mark.parametrize("name", ENCODINGS)
def test_patterns_and_hashes_are_tiktokens_own(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash)
    theirs = getattr(openai_public, name)()
    assert ENCODINGS[name] == (theirs["mergeable_ranks"], theirs["pat_str"])


def test_known_token_ids_and_roles():
    assert encoding("cl100k_base").encode_ordinary("hello world") == [15339, 1917]
    assert encoding("o200k_base").encode_ordinary("hello world") == [24912, 2375]
    roles = ["system", "developer", "user", "assistant", "tool", "function"]
    assert {len(encoding(name).encode_ordinary(r)) for name in ENCODINGS for r in roles} == {1}


def test_framing_names_and_priming_are_counted():
    messages = [system("hello world"), user("hello world", name="hello")]
    assert fit(messages).tokens == (3 + 1 + 2) + (3 + 1 + 2 + 1 + 1) + 3
    with pytest.raises(PromptTooLarge):
        fit(messages, "window:max_tokens=16")


def test_arguments_and_reasoning_are_counted():
    words = "word " * 300
    assert count(call("c", arguments=words)) > 300
    assert count(assistant("", reasoning_content=words)) > 300


@pytest.mark.parametrize(
    ("size", "detail", "cost"),
    [
        ((1024, 1024), "high", 765),
        ((2048, 4096), "auto", 1105),
        ((4096, 4096), "low", 85),
        ((100, 100), "high", 255),
        ((9000, 1), "high", 765),
    ],
)
def test_an_image_costs_its_tiles_and_not_its_base64(size, detail, cost):
    Image.new("1", size).save(data := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()
    image = {"type": "image_url", "image_url": {"url": url, "detail": detail}}
    assert count(user([image])) == 4 + cost


@pytest.mark.parametrize("url", ["https://example.invalid/a.png", "data:image/png;base64,é", 5])
def test_an_image_of_unknown_size_is_taken_as_1024_square(url):
    assert count(user([{"type": "image_url", "image_url": {"url": url}}])) == 4 + 765


def test_special_tokens_and_endless_runs_are_plain_text():
    assert count(user("<|endoftext|>")) == 4 + 7
    assert count(user(" " * 1_000_000)) > 5000


@pytest.mark.parametrize(
    "line", ["It's 12345 o'clock,  they said.\n\n", "今天天气很好，我们出去。"]
)
def test_long_text_counted_in_pieces_is_exact(line):
    assert count(user(line * 5000)) == 4 + tokens(line * 5000)


def test_a_counter_is_an_encoding_a_model_or_a_function():
    assert make_counter("gpt-4").name == "cl100k_base"
    assert make_counter("gpt-4o-mini").name == "o200k_base"
    assert fit([user(), assistant()], counter=lambda _: 10).tokens == 20
    with pytest.raises(InvalidInput, match="no token counter for 'llama3'"):
        Memory(counter="llama3")
    for wrong in (-1, 1.5, None):
        with pytest.raises(InvalidInput, match="The counter returned"):
            fit([user()], counter=lambda _, wrong=wrong: wrong)


def test_each_message_is_counted_once(url):
    counted = []

    def counter(message):
        counted.append(message["content"])
        return 1

    for number in range(3):
        with Memory(url, policy="window:max_messages=4", counter=counter) as memory:
            chat = memory.conversation("c")
            chat.send(f"sent {number}", lambda sent: f"re {sent[-1]['content']}")
            prompt = chat.prompt(f"asked {number}")
            chat.add(user(f"asked {number}"), assistant(f"told {number}"), sent=prompt)
            chat.set_policy(f"window:max_messages={5 + number}")
            chat.pin(0)
            history = chat.history()
    assert counted == [message.text for message in history]


def test_a_counter_cannot_change_what_is_stored():
    chat = chat_under("window", user("kept"), counter=lambda message: len(message.pop("content")))
    assert chat.history()[0].text == "kept"


def photo(size, **more):
    Image.new("1", size).save(data := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url, **more}}


@pytest.mark.parametrize(
    ("counter", "detail", "cost"),
    [
        ("o200k_base", "original", 11_970),
        ("gpt-4o", "auto", 765),
        ("gpt-5.4", "auto", 2500),
        ("gpt-5.6-mini", "auto", 11_970),
        ("gpt-6-astra", "high", 2500),
        ("gpt-6", "low", 192),
    ],
)
def test_newer_models_count_a_photo_in_patches(counter, detail, cost, url):
    message = user([photo((4032, 3024), detail=detail)])
    with Memory(url, "keep-all", counter=counter) as memory:
        memory.conversation("c").add(message)
    with Memory(url) as memory:
        memory.conversation("c").add(message)
        assert [each.tokens for each in memory.conversation("c").history()] == [4 + cost] * 2


def test_a_model_that_tiktoken_does_not_know_yet_is_counted():
    assert fit([user("hello world")], counter="gpt-6-astra").tokens == 9
    assert make_counter("gpt-35-turbo").name == "cl100k_base"


BASE64 = base64.b64encode(bytes(range(256)) * 40).decode()


@pytest.mark.parametrize(
    "part",
    [
        {"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{BASE64}"}},
        {"type": "audio_url", "audio_url": {"url": f"data:audio/wav;base64,{BASE64}"}},
        {"type": "audio", "base64": BASE64, "mime_type": "audio/wav"},
        {"type": "input_audio", "input_audio": {"data": BASE64, "format": "wav"}},
        {"type": "document_url", "document_url": f"data:application/pdf;base64,{BASE64}"},
        {"type": "media", "data": BASE64, "mime_type": "video/mp4"},
        {"type": "clip", "clip": {"url": f"data:video/mp4;base64,{BASE64}"}},
    ],
    ids=lambda part: part["type"],
)
def test_a_clip_or_a_document_is_not_counted_as_base64(part):
    assert count(user([part])) == 4 + 1000


def test_a_document_of_plain_text_costs_its_text():
    source = {"type": "text", "media_type": "text/plain", "data": "word " * 3000}
    assert count(user([{"type": "document", "source": source}])) == count(user(source["data"]))


def test_encrypted_reasoning_is_estimated_from_its_length():
    sealed = assistant(reasoning_details=[{"type": "reasoning.encrypted", "data": "A" * 5000}])
    assert count(sealed) == count(assistant()) + 1000


def test_the_readers_own_fields_are_kept_but_neither_sent_nor_counted():
    own = {"is_error": True, "attachments": [photo((9, 9))], "attributes": {"a": 1}}
    chat = chat_under("window", user(), call("c"), {**result("c"), **own}, counter=len)
    assert chat.prompt().messages[-1] == result("c")
    assert (chat.history()[-1].tokens, chat.history()[-1].to_openai()) == (3, result("c") | own)


def test_ollamas_images_are_counted():
    image = photo((1024, 1024))
    bare = image["image_url"]["url"].partition(",")[2]
    assert count(user("", images=[bare])) == count(user([image]))
