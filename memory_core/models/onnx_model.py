"""Run a sentence model's ONNX graph. Importing this loads onnxruntime, so it is done late."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from memory_core.json_data import encodable

_LENGTHS = {
    "padding": None,
    "truncation": {
        "direction": "Right",
        "max_length": 256,
        "strategy": "LongestFirst",
        "stride": 0,
    },
}
_MOST_CHARACTERS = 4000
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")
_MOST_UNREAD = 0.3
_EVERYDAY_CHINESE = "她喜欢喝咖啡"
_FOREIGN = re.compile("(?:##)?[^\0-\u024f]")
_WORD = re.compile(r"[^\W_]+")


class OnnxModel:
    """A loaded tokenizer and model. Threads may share it, as nothing changes after loading."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        # Of tokenizers' interface, versions 0 and 1 share little but the file and a text's ids.
        settings = json.loads(tokenizer.read_text(encoding="utf-8"))
        loaded: Any = Tokenizer.from_str(json.dumps(settings | _LENGTHS))
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
        vocabulary = settings["model"]["vocab"]
        if isinstance(vocabulary, list):
            vocabulary = {piece: id for id, (piece, _) in enumerate(vocabulary)}
        self._unread = {vocabulary[piece] for piece in _UNKNOWN_TOKENS if piece in vocabulary}
        if not self._unread.isdisjoint(self._tokenizer.encode(_EVERYDAY_CHINESE).ids):
            self._unread |= {id for piece, id in vocabulary.items() if _FOREIGN.fullmatch(piece)}
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Texts are short, and on a busy machine more threads only wait for each other.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._dimensions = len(self._run(self._tokenizer.encode("a").ids))

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """Embed texts singly: padding would cost more than a batch saves, and shift the result."""
        vectors = np.zeros((len(texts), self._dimensions), np.float32)
        for row, text in enumerate(texts):
            text = encodable(text[:_MOST_CHARACTERS])
            if self._can_read(text):
                vector = self._run(self._tokenizer.encode(text).ids)
                vectors[row] = vector / (np.linalg.norm(vector) or 1)
        return vectors

    def _can_read(self, text: str) -> bool:
        """Tell whether the model knows the script. An English one finds all other texts alike."""
        words = " ".join(_WORD.findall(text))
        ids = self._tokenizer.encode(words, add_special_tokens=False).ids
        return sum(id in self._unread for id in ids) < _MOST_UNREAD * len(ids)

    def _run(self, tokens: list[int]) -> NDArray[np.float32]:
        ids = np.array([tokens], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        vector: NDArray[np.float32] = output.mean(axis=0) if output.ndim == 2 else output
        return vector
