"""What can be known of the Cassandra store without a server. None of it shows that one agrees."""

import re
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from memory_core.errors import InvalidInput, StoreError
from memory_core.stores import Entry, Head, Key, open_store
from memory_core.stores.address import read_address
from memory_core.stores.cassandra import _replication_factor, cql, diagnose
from memory_core.stores.retrying import ErrorKind
from memory_core.stores.staged import Attempt, Piece, split_entries
from memory_core.stores.urls import schema_of

cassandra = pytest.importorskip("cassandra")

STATEMENTS = cql.statements("chat", "p_")
ATTEMPT = Attempt(b"\xff" * 20, 2**63 - 1, 2**63 - 2, 2**63 - 3, 60, 130, 0)
HEAD = Head(Key("", "kind", "\ud800"), 1, ATTEMPT.version, 130, 2, b"")
WRITES = list(
    cql.writes(ATTEMPT, split_entries(ATTEMPT, (Entry(n, n, b"abc") for n in range(60, 130)), 2))
)
REQUESTS = [
    *WRITES,
    *(cql.swap(ATTEMPT, HEAD), cql.note(ATTEMPT), cql.drop_note(ATTEMPT)),
    *(*cql.reads(1, 0, 1), cql.parents(1, 0), *cql.discards(ATTEMPT)),
    *cql.erasures(ATTEMPT, []),
    *(cql.row(b"a"), cql.head(b"a"), cql.reserve(b"a", 1)),
    *(cql.remove(b"a", 1, None), cql.remove(b"a", 1, 0)),
    *(*cql.notes(None), *cql.notes(b"a"), cql.listed("", ""), cql.SCOPES),
    *(cql.marks(1), cql.drop_marks(1)),
    *(cql.mark_before(1, 2), cql.mark_after(1, 2)),
]


def columns(statement):
    """Of the table that it names, with their types."""
    table = re.search(r'"chat"\.\w+', statement)[0]
    [made] = [x for x in cql.set_up("chat", "p_") if f"TABLE IF NOT EXISTS {table} " in x]
    return dict(re.findall(r"(\w+) (blob|bigint|int|text)\b", made))


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_statements_values_fill_its_placeholders_and_fit_its_columns(name):
    from cassandra.cqltypes import BytesType, Int32Type, LongType

    text, made = STATEMENTS[name], [values for each, values in REQUESTS if each == name]
    types, markers = columns(text), re.findall(r":(\w+)", text)
    column_of = {marker: column for column, marker in re.findall(r"(\w+) [<>=]+ :(\w+)", text)}
    assert made
    assert set(re.findall(r"(?<![:.\"])\b[a-z_]+\b", text)) <= types.keys()
    if inserted := re.search(r"\((.*)\) VALUES", text):
        assert inserted[1].split(", ") == markers
    for values in made:
        assert sorted(values) == sorted(markers)
        for marker, value in values.items():
            kind = types[column_of.get(marker, marker)]
            codec = {"blob": BytesType, "bigint": LongType, "int": Int32Type}[kind]
            assert value is None or codec.deserialize(codec.serialize(value, 4), 4) == value


@pytest.mark.parametrize(("name", "shape"), [("pieces", Piece), ("notes", Attempt)])
def test_columns_are_selected_in_the_order_that_they_are_read(name, shape):
    assert STATEMENTS[name].startswith(f"SELECT {', '.join(shape._fields)} FROM")


def test_heads_change_only_by_lightweight_transactions_and_nothing_else_does():
    for text in STATEMENTS.values():
        if not text.startswith("SELECT"):
            is_head = "p_heads" in text
            assert (" IF " in text, "USING TIMESTAMP" in text) == (is_head, not is_head)


@pytest.mark.parametrize(
    ("first", "stop", "buckets"),
    [(0, 64, [0]), (63, 65, [0, 1]), (64, 129, [1, 2]), (5, 5, []), (0, 0, [])],
)
def test_positions_are_read_from_the_buckets_that_hold_them(first, stop, buckets):
    assert [values["bucket"] for _, values in cql.reads(1, first, stop)] == buckets


def test_the_marks_lead_a_delete_to_every_bucket_that_a_commit_began():
    marks = [values["position"] for name, values in WRITES if name == "mark"]
    assert {values["bucket"] for name, values in WRITES if name == "piece"} == {0, 1, 2}
    delete = ATTEMPT._replace(first=0, stop=0)
    assert [values["bucket"] for _, values in cql.erasures(delete, marks)] == [1, 2]
    assert [values["bucket"] for _, values in cql.erasures(ATTEMPT, [])] == [0, 1, 2]


def test_the_drivers_errors_are_told_apart():
    from cassandra.cluster import NoHostAvailable
    from cassandra.protocol import BadCredentials, ErrorMessage, OverloadedErrorMessage

    refused, login = ConnectionRefusedError(111, "refused"), cassandra.AuthenticationFailed("said")
    troubles = {
        ErrorKind.UNREACHABLE: [
            cassandra.WriteTimeout("said", write_type=cassandra.WriteType.CAS),
            cassandra.ReadTimeout("said"),
            cassandra.Unavailable("said", consistency=cassandra.ConsistencyLevel.QUORUM),
            cassandra.OperationTimedOut(),
            ErrorMessage(0x1700, "said", None),
            OverloadedErrorMessage(0x1001, "said", None),
            NoHostAvailable("said", {}),
            NoHostAvailable("said", {"a": refused}),
        ],
        ErrorKind.LOGIN: [
            BadCredentials(0x0100, "said", None),
            NoHostAvailable("said", {"a": refused, "b": login}),
        ],
        ErrorKind.OTHER: [cassandra.Unauthorized("said"), TypeError("said")],
    }
    for wanted, errors in troubles.items():
        for trouble, words in map(diagnose, errors):
            assert (trouble, "said" in words) == (wanted, False)


@pytest.fixture
def refusing():
    """A URL whose port is ours, and is not listened on."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"cassandra://me:hunter2@127.0.0.1:{bound.getsockname()[1]}/chat"


@pytest.mark.parametrize("options", ["", "?consistency=local_quorum&local_dc=a&protocol_version=4"])
def test_a_refused_connection_is_a_quick_and_plain_error(refusing, options):
    began = time.monotonic()
    with pytest.raises(StoreError, match="cannot be reached") as refusal:
        open_store(refusing + options)
    assert "hunter2" not in str(refusal.value)
    assert time.monotonic() - began < 10


@pytest.mark.parametrize(
    "ending", ["-room", "?consistency=one", "?ssl=maybe", "?ssl_ca=missing", "?what=1"]
)
def test_a_wrong_url_is_refused(refusing, ending):
    with pytest.raises(InvalidInput):
        open_store(refusing + ending)


def test_the_schema_has_the_keyspace_and_the_prefix(refusing):
    schema = schema_of(f"{refusing}?prefix=p_&replication_factor=5")
    assert "'replication_factor': 5" in schema
    assert schema.count('CREATE TABLE IF NOT EXISTS "chat".p_') == 5


def test_the_schema_guesses_no_replication_factor(refusing):
    assert not re.search("^CREATE KEYSPACE", schema_of(refusing), re.M)


@pytest.mark.parametrize(
    ("options", "centres", "advice"),
    [("", "a", 1), ("", "aaaaa", 3), ("?replication_factor=3", "a", 1), ("", "aaabb", 2)],
)
def test_a_keyspace_is_made_only_with_a_factor_that_the_nodes_can_meet(options, centres, advice):
    with pytest.raises(StoreError, match=f"replication_factor={advice}"):
        _replication_factor(read_address(f"cassandra://127.0.0.1/chat{options}"), list(centres))
    advised = read_address(f"cassandra://127.0.0.1/chat?replication_factor={advice}")
    assert _replication_factor(advised, list(centres)) == advice


@pytest.fixture
def named_node(tmp_path):
    """Listen with a certificate for db.example, and keep what clients say after the handshake."""
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Node")
    dates = datetime(2020, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).add_extension(
        x509.SubjectAlternativeName([x509.DNSName("db.example")]), critical=False
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "node.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    context, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(file)

    def listen(client, *_):
        with suppress(OSError), context.wrap_socket(client, server_side=True) as secured:
            heard.append(secured.recv(100))

    with socketserver.TCPServer(("127.0.0.1", 0), listen) as node:
        threading.Thread(target=node.serve_forever).start()
        yield f"cassandra://127.0.0.1:{node.server_address[1]}/chat?ssl_ca={file}", heard
        node.shutdown()


def test_a_certificate_is_checked_against_the_name_in_the_url(named_node):
    url, heard = named_node
    for ending, cause in (("", "ssl_server_name="), ("&ssl_server_name=other", "mismatch")):
        with pytest.raises(StoreError, match=cause):
            open_store(url + ending)
    assert not heard
    with pytest.raises(StoreError):  # The listener speaks no CQL.
        open_store(f"{url}&ssl_server_name=db.example")
    assert any(heard)
