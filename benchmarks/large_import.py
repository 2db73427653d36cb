"""Importing a 200 MB ChatGPT export: the command's peak memory, and its time."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result, Score
from benchmarks.texts import LANGUAGES, messages
from memory_core import Memory
from memory_core.json_data import Json

MEGABYTES = 200

_MOST_MEGABYTES = 1000
_START = 1_700_000_000


def large_import() -> Iterator[Result | Score]:
    with tempfile.TemporaryDirectory() as folder:
        file, url = Path(folder, "conversations.json"), f"sqlite:///{folder}/chat.db"
        written = write_export(file, MEGABYTES * 10**6)
        read_seconds, _ = _run("import", str(file), "--list")
        seconds, megabytes = _run("import", str(file), "--store", url)
        with Memory(url) as memory:
            if len(memory.conversations()) != written:
                raise RuntimeError("The import did not store every conversation.")
    name = f"Import {MEGABYTES} MB, {written:,} ChatGPT conversations"
    yield Score(f"{name}: peak memory", megabytes, "MB", most=_MOST_MEGABYTES)
    yield Result(f"{name}: time / that of --list", seconds, read_seconds, "s", None)


def write_export(path: Path, size: int) -> int:
    """Write an export on one line, as ChatGPT does, and return the number of conversations."""
    rng, count = random.Random(1), 0
    passages = [[m["content"] for m in messages(500, language)] for language in LANGUAGES]
    with path.open("wb") as file:
        while file.tell() < size:
            conversation = _conversation(rng, count, passages[count % 5 == 4])
            file.write((", " if count else "[").encode() + json.dumps(conversation).encode())
            count += 1
        file.write(b"]")
    return count


def _conversation(rng: random.Random, number: int, passages: list[str]) -> Json:
    """Build a hidden system node and up to 30 turns, of which some have an abandoned reply."""
    start, mapping = _START + number * 7200, dict[str, Json]()

    def add(parent: str | None, role: str | None, text: str = "") -> str:
        id = str(uuid.UUID(int=rng.getrandbits(128)))
        message = role and {
            "id": id,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": start + len(mapping) * 20.5,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "weight": 1.0,
            "metadata": {} if text else {"is_visually_hidden_from_conversation": True},
            "recipient": "all",
        }
        mapping[id] = {"id": id, "message": message, "parent": parent, "children": []}
        if parent:
            mapping[parent]["children"].append(id)
        return id

    def reply() -> str:
        return "\n\n".join(rng.choices(passages, k=rng.randint(1, 9))) + " 🙂"

    node = add(add(None, None), "system")
    for _ in range(rng.randint(1, 30)):
        node = add(node, "user", rng.choice(passages))
        if rng.random() < 0.05:
            add(node, "assistant", reply())
        node = add(node, "assistant", reply())
    title = " ".join(rng.choice(passages)[:30].split()[:4]).capitalize()
    return {"title": title, "create_time": start, "mapping": mapping, "current_node": node}


def _run(*arguments: str) -> tuple[float, float]:
    """Run the command, and return its seconds and its peak megabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "memory_core.cli", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        said = process.stderr.read() if process.stderr else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"The command failed: {said.decode(errors='replace')}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e6
