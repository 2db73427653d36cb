"""Read the rows of a SQLite database. The file is never written to."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from memory_core.errors import InvalidInput
from memory_core.json_data import from_bytes
from memory_core.messages import excerpt
from memory_core.transcripts.base import Notes, Record, Row, UnknownFormat, check_size

SIGNATURE = b"SQLite format 3\0"

# No views and no virtual tables, which would run the file's own queries.
_TABLES = (
    "SELECT CAST(name AS TEXT) FROM sqlite_master WHERE type = 'table' AND rootpage > 0 "
    "AND name NOT GLOB 'sqlite_*'"
)
# Nor the columns that are worked out on reading.
_COLUMNS = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 2"


def sqlite_records(
    file: IO[bytes], path: Path | None, name: str, is_record: Callable[[Row], bool], notes: Notes
) -> Iterator[Record]:
    """Yield the rows of the first table that some format recognises, or of the only one."""
    try:
        with closing(_connect(file, path)) as database:
            database.text_factory = from_bytes
            tables = [table for (table,) in database.execute(_TABLES)]
            for table in tables:
                first = next(_rows(database, table), Row())
                if is_record(first) or (len(first) > 1 and len(tables) == 1):
                    notes.left_out("other tables", len(tables) - 1)
                    size = 0
                    for number, row in enumerate(_rows(database, table), 1):
                        # A column's default is stored once, and may fill any number of rows.
                        size += sum(len(cell) for cell in row.values() if isinstance(cell, str))
                        check_size(size, name, " once its rows are read")
                        yield Record(f"{name}, row {number}", row)
                    return
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise InvalidInput(f"{name} is a SQLite database that cannot be read: {error}.") from None
    raise UnknownFormat(
        f"{name} has no table with messages, such as SPRING_AI_CHAT_MEMORY "
        f"(its tables: {excerpt(', '.join(tables), 80) or 'none'})."
    )


def _connect(file: IO[bytes], path: Path | None) -> sqlite3.Connection:
    if path:
        # A running application's newest rows are in the write-ahead log beside the file.
        mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
        uri = f"{path.resolve().as_uri()}?{mode}"
        return sqlite3.connect(uri, uri=True, check_same_thread=False)
    file.seek(0)
    data = bytearray(file.read())
    data[18:20] = b"\1\1"  # Out of write-ahead mode, which a database in memory cannot have.
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.deserialize(data)
    return database


def _rows(database: sqlite3.Connection, table: str) -> Iterator[Row]:
    names = [name for (name,) in database.execute(_COLUMNS, (table,))]
    cursor = database.execute(f"SELECT {', '.join(map(_quoted, names))} FROM {_quoted(table)}")
    return (Row(zip(names, map(_cell, cells), strict=True)) for cells in cursor)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _cell(value: Any) -> Any:
    if isinstance(value, bytes):
        try:
            return from_bytes(value)
        except UnicodeDecodeError:
            return value.hex()
    return value
