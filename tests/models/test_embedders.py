import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memory_core.errors import InvalidInput, ModelError
from memory_core.models.embedders import LocalEmbedder, OpenAIEmbedder, encode
from memory_core.text.embeddings import decode
from memory_core.text.retrieval import Index
from tests.mock_openai import DIMENSIONS, EMBEDDING_MODEL, KEY, bag_of_words


class Given:
    name = "given"

    def __init__(self, answer):
        self.answer, self.texts = answer, []

    def __call__(self, texts):
        self.texts += texts
        return self.answer(texts) if callable(self.answer) else self.answer


def bags(texts):
    return [bag_of_words(text) for text in texts]


@pytest.fixture
def remote(endpoint):
    return OpenAIEmbedder(EMBEDDING_MODEL, endpoint.url, KEY)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache, and a download that writes 10 bytes a file and lists the files."""
    import huggingface_hub.constants

    fetched = []

    def download(name, file, tqdm_class):
        repository = tmp_path / f"models--{name.replace('/', '--')}"
        path = repository / "snapshots" / "abc" / file
        for folder in (path.parent, repository / "refs"):
            folder.mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_bytes(b"abc")
        with tqdm_class(total=10, initial=0, unit="B") as bar:
            bar.update(4)
            bar.update(6)
        path.write_bytes(b"not a model")
        fetched.append(file)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return fetched


def test_importing_and_constructing_load_nothing_heavy():
    code = (
        "import sys; from memory_core.models.embedders import *; LocalEmbedder().check();"
        "OpenAIEmbedder('m'); print({'numpy', 'onnxruntime', 'openai', 'huggingface_hub'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_stored_form_is_fixed():
    stored = encode(Given([[0.5, -1.0, 0.0], [0, 0, 0]]), ["one", " ", "unreadable"])
    assert stored == [b"\x01\x03\x00\x40\x81\x00", b"\x01\x00\x00", b"\x01\x00\x00"]
    assert decode(stored[0])[0] == pytest.approx([0.45, -0.893, 0], abs=0.001)


@pytest.mark.parametrize(
    "stored", [b"", b"\x01\x00\x00", b"\x02\x01\x00\x05", b"\x01\x02\x00\x05", b"\x01\x01\x00\x00"]
)
def test_a_stored_form_that_cannot_be_read_is_no_vector(stored):
    assert decode(stored) is None


def test_a_long_text_is_embedded_in_passages_whatever_its_batch():
    embedder, text = Given(bags), "lorem ipsum " * 120 + "zebra"
    (stored,) = encode(embedder, [text])
    assert " ".join(embedder.texts) == text
    assert decode(stored).shape == (3, DIMENSIONS)
    assert encode(embedder, ["other", text])[1] == stored


def test_a_huge_text_is_embedded_by_its_two_ends():
    embedder = Given(bags)
    encode(embedder, ["first \ud800" + "字" * 2_000_000 + " last"])
    assert len(embedder.texts) == 6
    assert embedder.texts[0].startswith("first \ufffd")
    assert embedder.texts[-1].endswith("last")


@pytest.mark.parametrize(
    "answer",
    [
        None,
        [],
        [[1]],
        [[1], [1, 2]],
        [[], []],
        [1, 2],
        [["a"], ["b"]],
        [[1], [math.nan]],
        math.sqrt,
    ],
)
def test_a_faulty_embedder_gives_a_plain_error(answer):
    with pytest.raises(ModelError, match=r"^The embedder given "):
        encode(Given(answer), ["one", "two"])


def test_an_endpoint_is_asked_in_batches_and_for_each_text_once(endpoint, remote):
    texts = [f"text {number % 40}" for number in range(50)]
    assert remote(texts) == bags(texts)
    assert [len(request["input"]) for request in endpoint.requests] == [32, 8]


def test_what_an_endpoint_would_refuse_is_not_sent(endpoint, remote):
    blank, *_ = remote(["", "字" * 100_000, "a\ud800"])
    assert blank == [0] * DIMENSIONS
    assert remote([]) == []
    assert [request["input"] for request in endpoint.requests] == [["字" * 2666, "a\ufffd"]]


@pytest.mark.parametrize(
    ("mode", "words"),
    [
        ("401", "refused the API key"),
        ("echo_key", r"The key \[key\] may not"),
        ("429", "rate limiting"),
        ("500", "server error"),
        ("too_long", "too long for mock-embedding"),
        ("web_page", "did not answer as an OpenAI-compatible API"),
        ("error_event", "did not answer as an OpenAI-compatible API"),
        ("break", "could not be reached"),
        ("end_early", "one vector for each text"),
        ("garbage", "one vector for each text"),
        ("ragged", "different lengths"),
    ],
)
def test_an_endpoint_fails_in_plain_words(endpoint, remote, mode, words):
    endpoint.mode = mode
    with pytest.raises(ModelError, match=words) as raised:
        remote(["one", "two"])
    assert KEY not in f"{raised.value} {raised.value.__cause__} {remote!r}"
    assert len(endpoint.requests) == 1


def test_a_silent_endpoint_times_out(endpoint):
    endpoint.mode = "stall"
    with pytest.raises(ModelError, match="timed out"):
        OpenAIEmbedder(EMBEDDING_MODEL, endpoint.url, KEY, timeout=0.05)(["one"])


def test_without_the_extra_the_error_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    embedder = LocalEmbedder("some/model")
    assert not embedder.is_ready
    for use in (embedder.check, embedder.fetch, lambda: embedder(["one"])):
        with pytest.raises(InvalidInput, match=r'pip install "memory-lab\[semantic\]"'):
            use()


def test_a_model_is_downloaded_only_when_allowed_and_only_once(hub, capsys):
    embedder, told = LocalEmbedder("some/model", download=False), []
    with pytest.raises(ModelError, match="some/model is not downloaded yet"):
        embedder(["one"])
    assert (embedder.is_ready, hub) == (False, [])
    for _ in range(2):
        embedder.fetch(lambda *numbers: told.append(numbers))
    assert (embedder.is_ready, hub) == (True, ["tokenizer.json", "onnx/model.onnx"])
    assert told == [(4, 10), (10, 10)]
    assert capsys.readouterr().err == ""


def test_first_use_downloads_with_a_bar_and_damaged_files_give_a_plain_error(hub, capsys):
    with pytest.raises(ModelError, match="some/model could not be run"):
        LocalEmbedder("some/model")(["one"])
    assert "Downloading the embedding model: 100%" in capsys.readouterr().err


def test_a_failed_download_gives_a_plain_error(hub, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ModelError, match="could not be downloaded; check the connection"):
        LocalEmbedder("some/model").fetch()


def test_a_folder_is_never_looked_for_on_the_hub(hub, tmp_path):
    embedder = LocalEmbedder(str(tmp_path))
    with pytest.raises(ModelError, match=r"nor a folder that holds tokenizer\.json"):
        embedder(["one"])
    for file in ("tokenizer.json", "model.onnx"):
        (tmp_path / file).touch()
    assert (embedder.is_ready, hub) == (True, [])


@pytest.mark.real_models
def test_the_default_model_recalls_what_shares_no_word():
    said = ["The train leaves from platform nine.", "Rice cooks in twenty minutes."] * 10
    said[7] = "We adopted a beagle puppy."
    index, question = Index(), "Which dog do I have?"
    *vectors, asked = encode(LocalEmbedder(), [*said, question])
    for position, text in enumerate(said):
        index.append("user", text, 10)
        index.set_vector(position, vectors[position])
    assert len(asked) == 387
    assert index.choose(question, None, [], 10)[0] == []
    assert index.choose(question, asked, [], 10)[0] == [(7, 1.0)]


@pytest.mark.real_models
def test_the_default_model_gives_no_signal_for_scripts_that_it_cannot_read():
    texts = [
        "我的名字",
        "我对花生过敏。",
        "Меня зовут Аня",
        "",
        "My friend 李明 lives in Oslo 😀\ud800",
    ]
    assert np.linalg.norm(LocalEmbedder()(texts), axis=1) == pytest.approx([0, 0, 0, 0, 1])


@pytest.mark.real_models
def test_threads_share_the_default_model():
    texts = [f"I have {number} cats." for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(lambda text: encode(LocalEmbedder(), [text])[0], texts))
    assert singly == encode(LocalEmbedder(download=False), texts)
