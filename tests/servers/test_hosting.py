"""Keys and watched calls use a store otherwise than conversations do."""

from contextlib import closing

from memory_core.hosting.keys import add_key, find_key, keys_in, revoke_key
from memory_core.stores import open_store
from memory_core.stores.scoped import Scoped
from tests.http.test_recording import FIRST, SECOND, THIRD, Recorder


def test_a_key_opens_until_it_is_revoked(store_url):
    with closing(open_store(store_url)) as store:
        key = add_key(store, "ann")
        assert find_key(keys_in(store), key).tenant == "ann"
        revoke_key(store, key)
        assert keys_in(store) == {}


def test_a_tenants_watched_conversation_is_corrected_under_its_id(store_url):
    with closing(open_store(store_url)) as store:
        recorder = Recorder(Scoped(store, "ann"))
        recorder.take(FIRST)
        (chat,) = recorder.memory.conversations()
        assert recorder.take(SECOND)
        assert recorder.take(THIRD)
        said = ["When?", "At nine.", "Thanks", "Welcome.", "Bye", "Bye!"]
        assert [message.text for message in chat.history()] == said
        assert sorted(store.scopes()) == [("ann", "conversation"), ("ann", "watch")]
