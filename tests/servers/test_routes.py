"""The HTTP routes' promises that rest on the store: a retry lands once, and tenants stay apart."""

import pytest

from memory_core.hosting.host import current_host
from tests.http import test_idempotency as retries
from tests.http.conftest import address, bearer, client, key_for, no_faults
from tests.http.test_conversations import AT, create, turns
from tests.http.test_tenants import CASES, all_of, call, fill

__all__ = ["address", "client", "no_faults"]


@pytest.fixture(autouse=True)
def on_the_server(home, store_url, monkeypatch):
    monkeypatch.setenv("MEMORY_LAB_STORE", store_url)
    host = current_host()
    assert host.store_url == store_url
    yield
    host.store.close()
    retries.restart()


def test_each_write_is_answered_again_without_being_made_again(client):
    for name, (method, path, body) in retries.WRITES.items():
        for id in "cd":
            client.delete(f"{AT}/{id}")
        create(client, messages=turns(2))
        client.put(f"{AT}/c/pins/0")
        keyed, before = {"Idempotency-Key": name}, retries.versions()
        first = client.request(method, path, json=body, headers=keyed)
        landed = retries.versions()
        again = client.request(method, path, json=body, headers=keyed)
        assert first.is_success, name
        assert (again.content, again.headers["Idempotent-Replayed"]) == (first.content, "true")
        assert before != landed == retries.versions(), name


def test_no_route_shows_or_changes_another_tenants_conversation(client):
    bob = bearer(key_for("bob"))
    fill("ann", "Annabel")
    anns = all_of("ann")
    for number, route in enumerate(CASES):
        answer = call(client, route, {**bob, "Idempotency-Key": str(number)})
        assert answer.status_code in (200, 201, 204, 404), (route, answer.text)
        assert "Annabel" not in answer.text, route
    assert all_of("ann") == anns
