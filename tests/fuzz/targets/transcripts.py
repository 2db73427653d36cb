"""A file's bytes, in any format and container, then imported, exported and replayed."""

import csv
import gzip
import io
import json
import os
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path

from memory_core.analysis.replay import replay
from memory_core.engine import snapshot
from memory_core.stores import InMemoryStore
from memory_core.transcripts import OpenQuestions, ReadOptions, read_bytes
from memory_core.transcripts.containers.sqlite_records import SIGNATURE
from memory_core.transcripts.full import checksum
from memory_core.transfer import export_lines, import_all
from tests.fuzz.mutator import NUMBERS, TEXTS
from tests.fuzz.reading import assert_reads_back, letters, offline_memory, read_past
from tests.transcripts.call_logs.test_langfuse import FILES
from tests.transcripts.call_logs.test_traced_content import ROUNDS, rows_of
from tests.transcripts.reading import FIXTURES, LINE, encoded, zipped
from tests.transcripts.sessions.logs import encoded_logs
from tests.transcripts.test_damaged_records import RECORDS
from tests.transcripts.test_packed import ROWS, workbook
from tests.transcripts.test_questions import TICKETS, as_json, table_with
from tests.transcripts.test_tables import TABLE

_UNPARSED = (ValueError, RecursionError, EOFError, OSError, OverflowError, RuntimeError)


def seeds():
    logs = FIXTURES.parents[1] / "transcripts" / "call_logs"
    folders = (FIXTURES, logs / "spans", logs / "traces")
    yield from (path.read_bytes() for folder in folders for path in sorted(folder.iterdir()))
    yield from (FIXTURES.parent / "release-1/full.jsonl").read_bytes().splitlines()
    samples = files("memory_core.scenarios.transcripts")
    log = (samples / "call-log.jsonl").read_bytes().splitlines(keepends=True)
    yield from (b"".join(log[start : start + 5]) for start in range(0, len(log), 10))
    yield from map(encoded, [*RECORDS, *FILES.values(), TABLE, "User: Hi\nAssistant: Hello\n"])
    yield from encoded_logs()
    yield from (b"\0\0\xff\n" + log + b"\0\0" for log in encoded_logs() if log.count(b"}\n{"))
    yield encoded(as_json(table_with("ref", "a,b,a,b,c", "uuaau")))
    yield from (encoded(rows_of(name)) for name in ROUNDS)
    yield TABLE.encode("utf-16")
    yield from map(encoded, [TICKETS, "Wer;Was\nMira;Hi\n", "Mira: Hi\nTom: Hello\nMira: Bye\n"])
    yield from (gzip.compress(TABLE.encode(), mtime=0), workbook(A=[*ROWS, ["user", "=1"]], B=ROWS))
    yield zipped({"conversations.json": RECORDS[7], "user.json": {}})
    yield zipped({"a.jsonl": LINE, "b.csv": TABLE, "log.1": log[0], "log": log[1]})
    if folder := os.environ.get("PUBLIC_SAMPLES"):
        paths = sorted(Path(folder).glob("*.json"))
        yield from (path.read_bytes() for path in paths if path.stat().st_size < 30_000)


def mutate(data, mutator):
    if mutator.chance(0.85):
        with suppress(*_UNPARSED, zipfile.BadZipFile, zlib.error, sqlite3.Error, csv.Error):
            if data.startswith(b"PK"):
                return _in_archive(data, mutator)
            if data.startswith(b"\x1f\x8b"):
                return gzip.compress(mutate(gzip.decompress(data), mutator), mtime=0)
            if data.startswith(SIGNATURE):
                return _in_database(data, mutator)
            return _in_text(data.decode(), mutator).encode("utf-8", "replace")
    return mutator.bytes(data)


def run(data):
    transcripts, memory = _read_answering(data)[:3], offline_memory(store := InMemoryStore())
    import_all(memory, transcripts, "window:max_tokens=200,max_age=1h,mask_tools_after=1")
    assert_reads_back(store)
    for chat in memory.conversations():
        read_past(snapshot(chat))
    for format in ("full", "langchain4j"):
        list(export_lines(memory, str, format))
    read_past(replay(transcripts[0], "window:max_messages=4", embedder=letters))


def _read_answering(data):
    """Answer every question. One that comes again would be asked for ever."""
    options = ReadOptions()
    while True:
        try:
            return read_bytes(data, "file", options)
        except OpenQuestions as error:
            before = options
            for at, question in enumerate(error.questions):
                choices = list(question.choices.values())
                options |= choices[at % len(choices)]
            assert options != before


def _in_archive(data, mutator):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {each.filename: archive.read(each) for each in archive.infolist()}
    for name in mutator.random.sample(list(members), 1):
        members[name] = mutate(members[name], mutator)
    return zipped(members)


def _in_database(data, mutator):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.deserialize(data)
        database.execute("PRAGMA ignore_check_constraints = ON")
        table, choice = "SPRING_AI_CHAT_MEMORY", mutator.random.choice
        column = choice(database.execute(f"SELECT * FROM {table}").description)[0]
        value = choice((*NUMBERS, *TEXTS, None, b"\xff", float("inf")))
        change = f'UPDATE {table} SET "{column}" = ? WHERE rowid = ?'
        database.execute(change, (value, choice(range(1, 9))))
        return database.serialize()


def _in_text(text, mutator):
    if text.lstrip().startswith(("{", "[")):
        values, rest = [], text
        while rest := rest.lstrip():
            value, end = json.JSONDecoder().raw_decode(rest)
            values, rest = [*values, value], rest[end:]
        values = mutator.tree(values)
        return "\n".join(map(_sealed, values if isinstance(values, list) else [values]))
    if mutator.chance(0.4):
        return mutator.lines(text)
    file = io.StringIO()
    rows = mutator.tree(list(csv.reader(io.StringIO(text))))
    csv.writer(file).writerows(rows if isinstance(rows, list) else [[rows]])
    return file.getvalue()


def _sealed(value):
    if isinstance(value, dict) and "sha256" in value:
        value = json.loads(json.dumps(value))
        value["sha256"] = checksum(value)
    return json.dumps(value)
