"""Embedders, which turn texts into vectors: on this machine, or at an OpenAI-compatible API.

Importing this loads neither numpy, onnxruntime nor openai.
"""

import json
import math
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memory_core.errors import InvalidInput, ModelError
from memory_core.json_data import encodable
from memory_core.messages import excerpt
from memory_core.models.endpoint import Endpoint
from memory_core.text.embeddings import Embedder, encode

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from memory_core.models.onnx_model import OnnxModel

__all__ = ["Embedder", "LocalEmbedder", "OpenAIEmbedder", "encode"]

_DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

Progress = Callable[[int, int], object]

_PACKAGES = ("onnxruntime", "tokenizers", "huggingface_hub")
_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model.onnx"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

_loaded: dict[str, "OnnxModel"] = {}
_loading = threading.Lock()

# A token is at least a byte, so these keep within OpenAI's limits in any language: 8,192 tokens
# a text and 300,000 a request. Several other servers take no more than 32 texts at once.
_MOST_BYTES = 8000
_BATCH = 32


class OpenAIEmbedder(Endpoint):
    """An embedding model at an OpenAI-compatible API.

    `base_url` and `api_key` default to `OPENAI_BASE_URL` and `OPENAI_API_KEY`. A text is cut to its
    first 8,000 bytes. A blank one, which endpoints refuse, is not sent and gets a vector of zeros.
    A call is never retried, and waits `timeout` seconds for an answer.
    """

    _EXAMPLE_NAME = "text-embedding-3-small"

    def __call__(self, texts: list[str]) -> list[list[float]]:
        clipped = [_clipped(text) for text in texts]
        sent = list(dict.fromkeys(filter(None, clipped)))
        vectors: dict[str, list[float]] = {}
        for start in range(0, len(sent), _BATCH):
            batch = sent[start : start + _BATCH]
            vectors.update(zip(batch, self._request(batch), strict=True))
        lengths = {len(vector) for vector in vectors.values()} or {1}
        if len(lengths) > 1:
            raise ModelError(f"{self.host} gave vectors of different lengths for {self.name}.")
        return [vectors[text] if text else [0.0] * max(lengths) for text in clipped]

    def _request(self, texts: list[str]) -> list[list[float]]:
        with self._plain_errors():
            # The client would ask for base64, which not every server offers.
            answer = self._client.embeddings.with_raw_response.create(
                model=self.name, input=texts, encoding_format="float"
            )
            items = json.loads(answer.content)["data"]
            # An answer may be out of order, and some servers leave the index out.
            by_index = {item.get("index", n): item["embedding"] for n, item in enumerate(items)}
            vectors = [by_index.get(number, []) for number in range(len(texts))]
            if len(items) != len(texts) or not all(map(_is_vector, vectors)):
                raise ModelError(
                    f"{self.host} did not give one vector for each text; check that {self.name} "
                    "is an embedding model."
                )
        return vectors


class LocalEmbedder:
    """A sentence model in ONNX form whose token vectors are averaged. Needs the extra `semantic`.

    `model` is a name on the Hugging Face hub, or a folder that holds `tokenizer.json` and either
    `onnx/model.onnx` or `model.onnx`. First use downloads it, unless `download` is false; once it
    is on disk, no request is made. A process loads each model once, and threads may share it.
    """

    def __init__(self, model: str = _DEFAULT_MODEL, *, download: bool = True) -> None:
        name = os.fspath(model) if isinstance(model, os.PathLike) else model
        if not isinstance(name, str) or not name.strip():
            raise InvalidInput(
                f"An embedder needs a folder or a name, such as {_DEFAULT_MODEL}, not {model!r}."
            )
        self.name = name
        self._download = download

    def check(self) -> None:
        """Raise `InvalidInput` if the extra is missing. Imports nothing."""
        if not _is_installed():
            raise InvalidInput(
                'Semantic recall needs more packages; run pip install "memory-lab[semantic]", '
                'or in a clone, pip install -e ".[semantic]".'
            )

    @property
    def is_ready(self) -> bool:
        """Whether the extra is installed and the files are on disk. Makes no request."""
        return _is_installed() and self._files() is not None

    def fetch(self, progress: Progress | None = None) -> None:
        """Download what is missing, even if `download` is false.

        `progress` is told the bytes done and their total; without it, a bar on stderr shows them.
        """
        self.check()
        if self._files():
            return
        if self._is_folder():
            raise ModelError(
                f"{self.name} is neither a name such as {_DEFAULT_MODEL} nor a folder that holds "
                f"{_TOKENIZER} and model.onnx."
            )
        hub = _hub()
        try:
            # Only the weights take long enough to be worth showing.
            hub.hf_hub_download(self.name, _TOKENIZER, tqdm_class=_progress_bar(lambda *_: None))
            hub.hf_hub_download(self.name, _WEIGHTS, tqdm_class=_progress_bar(progress))
        except Exception as error:
            raise ModelError(self._explain(error)) from error

    def __call__(self, texts: list[str]) -> "NDArray[np.float32]":
        """Return a unit vector for each text, or zeros for one that the model cannot read."""
        try:
            return self._model().embed(texts)
        except (InvalidInput, ModelError):
            raise
        except Exception as error:
            raise ModelError(
                f'The embedding model {self.name} could not be run: "{excerpt(str(error), 240)}"'
            ) from error

    def __repr__(self) -> str:
        return f"LocalEmbedder({self.name!r})"

    def _model(self) -> "OnnxModel":
        if self.name not in _loaded:
            self.check()
            if self._download or self._is_folder():
                self.fetch()
            if not (files := self._files()):
                raise ModelError(f"The embedding model {self.name} is not downloaded yet.")
            # onnxruntime reads this as it is imported.
            os.environ["ORT_DISABLE_TELEMETRY"] = "1"
            from memory_core.models.onnx_model import OnnxModel

            with _loading:
                if self.name not in _loaded:
                    _loaded[self.name] = OnnxModel(*files)
        return _loaded[self.name]

    def _is_folder(self) -> bool:
        return not _HUB_NAME.fullmatch(self.name) or Path(self.name).is_dir()

    def _files(self) -> tuple[Path, Path] | None:
        """Return the paths of the tokenizer and the weights, if both are on disk."""
        with suppress(OSError, ValueError, RuntimeError):
            if self._is_folder():
                folder = Path(self.name).expanduser()
            elif isinstance(cached := _hub().try_to_load_from_cache(self.name, _TOKENIZER), str):
                folder = Path(cached).parent
            else:
                return None
            for weights in (folder / _WEIGHTS, folder / "model.onnx"):
                if weights.is_file() and (folder / _TOKENIZER).is_file():
                    return folder / _TOKENIZER, weights
        return None

    def _explain(self, error: Exception) -> str:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            reason = f"the hub has no public model of that name with {_WEIGHTS} ({status})"
        elif isinstance(error, OSError) and error.strerror and error.filename:
            reason = f"{error.filename} could not be written ({error.strerror})"
        else:
            reason = "check the connection, the free disk space and the name, or give a folder"
        return f"The embedding model {self.name} could not be downloaded; {reason}."


def _is_installed() -> bool:
    return all(map(find_spec, _PACKAGES))


def _hub() -> Any:
    # The variable is for the hub's download helper; the constant, in case it is already imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    return huggingface_hub


def _progress_bar(progress: Progress | None) -> type:
    """Make a tqdm class that reports to `progress`, since the hub reports only to such a class."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **settings: Any) -> None:
            settings.pop("name", None)
            self.done = settings.get("initial") or 0
            ours = {"desc": "Downloading the embedding model", "disable": progress is not None}
            super().__init__(**settings | ours)

        def update(self, n: float = 1) -> None:
            super().update(n)
            self.done += int(n)
            if progress:
                progress(self.done, max(self.done, self.total or 0))

    return Bar


def _clipped(text: str) -> str:
    whole: str = encodable(text.strip()[:_MOST_BYTES])
    return whole.encode()[:_MOST_BYTES].decode(errors="ignore")


def _is_vector(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(number, int | float) and math.isfinite(number) for number in value)
    )
