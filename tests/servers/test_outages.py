import itertools
from contextlib import closing
from urllib.parse import quote

import pytest

from memory_core import Memory, StoreError
from memory_core.stores import Entry, Head, Key, open_store
from tests.servers.harness import SERVERS
from tests.servers.proxy import Proxy
from tests.servers.writers import opened
from tests.talk import told, user

pytestmark = pytest.mark.stores(*SERVERS)

WATCHDOG = 120


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        yield proxy


def assert_plain(error, words, password):
    assert isinstance(error, StoreError)
    assert words in str(error)
    chain = [error]
    for link in chain:
        chain += filter(None, (link.__cause__, link.__context__))
        said = f"{link} {link!r} {vars(link)}"
        assert password not in said
        assert quote(password, safe="") not in said


def error_of(call):
    with pytest.raises(StoreError) as raised:
        call()
    return raised.value


def questions(memory, id="c"):
    texts = [message.text for message in memory.conversation(id).history()]
    assert texts[1::2] == ["Noted."] * len(texts[::2])
    return texts[::2]


def test_a_wrong_password_is_refused_and_not_repeated(server):
    wrong = "not/the@one-48213"
    error = error_of(lambda: opened(server.url(password=wrong)))
    assert_plain(error, "refused the login", wrong)


def test_a_server_that_is_down_is_named_and_works_once_it_is_back(server, store_url):
    with opened(store_url) as memory:
        chat = memory.conversation("c")
        chat.add(told("before"))
        server.stop()
        try:
            errors = [
                error_of(lambda: chat.add(told("while down"))),
                error_of(lambda: opened(store_url)),
            ]
        finally:
            server.start()
        for error in errors:
            assert_plain(error, f"{server.port}", server.password)
            assert "cannot be reached" in str(error)
        chat.add(told("after"))
    with opened(store_url) as memory:
        assert questions(memory) == ["before", "after"]


def test_a_write_that_no_connection_carried_is_not_in_doubt(server, store_url):
    with closing(open_store(store_url)) as store:
        head = Head(Key("", "conversation", "c"), 1, 1, 1, 0, b"head")
        server.stop()
        try:
            # The first may be sent on a connection that is not yet known to be dead.
            errors = [error_of(lambda: store.commit(head, [Entry(0, 0, b"")], None)) for _ in "12"]
        finally:
            server.start()
    assert str(errors[-1]).endswith("check that it is running.")


def test_idle_connections_that_were_dropped_are_replaced_unnoticed(server, proxy, prefix):
    with opened(server.url(port=proxy.port, prefix=prefix)) as memory:
        for text in "abc":
            memory.conversation("c").add(told(text))
            proxy.drop_connections()
        assert questions(memory) == ["a", "b", "c"]


def test_connections_that_keep_dropping_give_an_error_and_then_recover(server, proxy, prefix):
    with opened(server.url(port=proxy.port, prefix=prefix)) as memory:
        chat = memory.conversation("c")
        chat.add(told("before"))
        proxy.is_dropping = True
        error = error_of(lambda: chat.add(told("dropped")))
        assert_plain(error, "cannot be reached", server.password)
        proxy.is_dropping = False
        chat.add(told("after"))
        assert questions(memory) == ["before", "after"]


@pytest.mark.parametrize("earlier", [[], ["earlier"]], ids=["first", "later"])
def test_a_commit_lands_once_whichever_answer_is_lost(server, proxy, prefix, store_url, earlier):
    with opened(server.url(port=proxy.port, prefix=prefix)) as memory, opened(store_url) as witness:
        for number in itertools.count(1):
            chat = memory.conversation(f"c{number}")
            for text in earlier:
                chat.add(told(text))
            proxy.lose_answer(number)
            chat.add(told("once"))
            has_lost_it = proxy.has_lost_it()
            assert questions(witness, chat.id) == [*earlier, "once"], f"answer {number} was lost"
            # Then every answer has had its turn, the one that acknowledges the commit among them.
            if not has_lost_it:
                break
    assert number > 1, "Nothing went through the proxy."


def test_a_silent_server_gives_an_error_and_not_a_hang(server, silence):
    for name, call in silence.calls.items():
        error = call.exception(WATCHDOG)
        assert error, f"The {name} went through."
        assert_plain(error, "cannot be reached", server.password)
    silence.proxy.is_silent = False
    silence.proxy.drop_connections()
    silence.writer.conversation("c").add(told("after"))
    assert questions(silence.reader) == ["before", "after"]


# PostgreSQL is left out, since its workers outlive a killed parent and keep it from starting again.
@pytest.mark.stores(*(name for name in SERVERS if name != "postgresql"))
def test_every_acknowledged_turn_survives_a_crash_of_the_server(server, store_url):
    texts = [f"Turn {number}" for number in range(50)]
    with Memory(store_url) as memory:
        for text in texts:
            memory.conversation("c").add(user(text))
        server.crash()
        server.start()
    with Memory(store_url) as memory:
        assert [message.text for message in memory.conversation("c").history()] == texts
