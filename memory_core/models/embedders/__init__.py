"""Embedders, which turn texts into vectors, and the form in which vectors are stored.

Importing this loads neither numpy, onnxruntime nor openai.
"""

from memory_core.models.embedders.local import LocalEmbedder
from memory_core.models.embedders.openai_embedder import OpenAIEmbedder
from memory_core.text.embeddings import Embedder, encode

__all__ = ["Embedder", "LocalEmbedder", "OpenAIEmbedder", "encode"]
