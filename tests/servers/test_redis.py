"""What is special to Redis and Valkey."""

import re
from contextlib import closing

import pytest

from memory_core import Memory
from memory_core.contract import run_check
from memory_core.errors import NewerDataError, StoreError
from memory_core.stores import open_store
from memory_core.stores.urls import schema_of
from tests.servers.harness.server import HOST

pytestmark = pytest.mark.stores("redis", "valkey")

HELLO = {"role": "user", "content": "Hello"}


@pytest.fixture
def client(server):
    import redis

    with redis.Redis(HOST, server.port, password=server.password) as client:
        yield client


def everything(client, prefix):
    read = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1),
    }
    return {key.decode(): read[client.type(key)](key) for key in client.keys(f"{prefix}*")}


def test_a_deleted_log_leaves_nothing(client, prefix, store_url):
    with Memory(store_url, ttl="1d") as memory:
        chat = memory.conversation("a")
        chat.add(HELLO)
        chat.add(HELLO)
        assert {client.ttl(key) for key in everything(client, prefix)} == {-1}
        chat.delete()
    assert list(everything(client, prefix)) == [f"{prefix}layout"]


def test_a_newer_layout_is_refused_untouched(client, prefix, store_url):
    client.set(f"{prefix}layout", 2)
    before = everything(client, prefix)
    with pytest.raises(NewerDataError, match="layout 2"):
        open_store(store_url)
    assert everything(client, prefix) == before


def test_a_key_of_the_wrong_type_stops_a_commit_before_it_writes(client, prefix, store_url):
    with Memory(store_url) as memory:
        client.set(f"{prefix}scopes", "another program's")
        before = everything(client, prefix)
        with pytest.raises(StoreError, match="another program"):
            memory.conversation("a").add(HELLO)
    assert everything(client, prefix) == before


def test_a_full_server_refuses_a_whole_commit_and_still_deletes(client, prefix, store_url):
    with Memory(store_url) as memory:
        chat = memory.conversation("a")
        chat.add(HELLO)
        before = everything(client, prefix)
        client.config_set("maxmemory", 1)
        try:
            with pytest.raises(StoreError, match="maxmemory"):
                chat.add(HELLO)
            assert everything(client, prefix) == before
            assert len(chat.history()) == 1
            chat.delete()
        finally:
            client.config_set("maxmemory", 0)
    assert len(everything(client, prefix)) == 1


def test_the_printed_acl_is_enough_and_less_writes_nothing(client, server, prefix, store_url):
    rules = re.search(r">PASSWORD (.*)", schema_of(store_url))[1].split()
    client.execute_command("ACL", "SETUSER", prefix, "on", ">secret", *rules)
    url = f"redis://{prefix}:secret@{HOST}:{server.port}/1?prefix={prefix}"
    with closing(open_store(url)) as store:
        run_check("a_conversation_expires_whole_unless_it_is_written", store)
        run_check("reading_a_range_gives_the_entries_that_cover_it", store)
        client.execute_command("ACL", "SETUSER", prefix, "-zadd")
        with pytest.raises(StoreError, match="permission"):
            Memory(store).conversation("a").add(HELLO)
        assert store.scopes() == []


def test_it_works_after_the_server_forgets_its_scripts(client, store_url):
    with Memory(store_url) as memory:
        chat = memory.conversation("a")
        chat.add(HELLO)
        client.script_flush()
        chat.add(HELLO)
        assert len(chat.history()) == 2


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"appendonly": "no"}, "appendonly yes and appendfsync always"),
        ({"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}, "maxmemory-policy noeviction"),
    ],
)
def test_a_server_that_would_lose_turns_is_written_only_on_request(server, settings, remedy):
    import redis

    # A server of its own, so that no other test meets these settings.
    with type(server)() as own, redis.Redis(HOST, own.port, password=own.password) as client:
        with Memory(own.url()) as memory:
            chat = memory.conversation("a")
            chat.add(HELLO)
            for setting in settings.items():
                client.config_set(*setting)
            before = everything(client, "")
            with Memory(own.url(prefix="new_")) as fresh:
                for refused in (chat, fresh.conversation("a")):
                    with pytest.raises(StoreError, match=f"{remedy}, or add .allow_data_loss=true"):
                        refused.add(HELLO)
            assert (everything(client, ""), len(chat.history())) == (before, 1)
        with Memory(own.url(allow_data_loss="true")) as memory:
            assert memory.conversation("a").add(HELLO)[0].seq == 1


def test_a_server_that_delays_its_fsync_is_refused_until_that_is_mended(server):
    import redis

    with type(server)() as own, redis.Redis(HOST, own.port, password=own.password) as client:
        client.config_set("appendfsync", "everysec")
        with Memory(own.url()) as memory:
            with pytest.raises(StoreError, match="set appendfsync always, or add"):
                memory.conversation("a").add(HELLO)
            assert everything(client, "") == {}
            client.config_set("appendfsync", "always")
            assert memory.conversation("a").add(HELLO)[0].seq == 0


def test_a_user_who_may_not_ask_about_persistence_can_still_write(client, server, prefix):
    client.execute_command(
        "ACL", "SETUSER", prefix, "on", ">secret", "~*", "+@all", "-info", "-config"
    )
    with Memory(f"redis://{prefix}:secret@{HOST}:{server.port}/0?prefix={prefix}") as memory:
        assert len(memory.conversation("a").add(HELLO)) == 1
