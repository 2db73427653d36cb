"""Every route of the spec, as two tenants who use the same id and the same Idempotency-Key."""

import pytest

from memory_core.hosting.host import current_host
from memory_core.server.api import make_api
from tests.http.conftest import bearer, key_for, memory_of
from tests.http.test_conversations import AT, turns, user

TUTORIAL = "/api/chat-memory"
ASK = {"message": "What is my name?"}
CASES = {
    ("GET", AT): {},
    ("POST", AT): {"json": {"id": "same", "owner": "k"}},
    ("POST", AT + "/search"): {"json": {"owner": "k"}},
    ("GET", AT + "/{id}"): {},
    ("DELETE", AT + "/{id}"): {},
    ("PUT", AT + "/{id}/policy"): {"json": {"policy": "keep-all"}},
    ("POST", AT + "/{id}/messages"): {"json": {"messages": turns(1)}},
    ("POST", AT + "/{id}/prompt"): {"json": ASK},
    ("POST", AT + "/{id}/send"): {"json": ASK},
    ("GET", AT + "/{id}/history"): {},
    ("GET", AT + "/{id}/window"): {},
    ("GET", AT + "/{id}/evictions"): {},
    ("GET", AT + "/{id}/shortenings"): {},
    ("GET", AT + "/{id}/steps"): {},
    ("GET", AT + "/{id}/steps/{seq}"): {},
    ("PUT", AT + "/{id}/pins/{seq}"): {},
    ("DELETE", AT + "/{id}/pins/{seq}"): {},
    ("POST", AT + "/{id}/clear"): {},
    ("POST", AT + "/{id}/search"): {"json": {}},
    ("POST", TUTORIAL + "/chat"): {"data": {"memoryId": "same", **ASK}},
    ("POST", TUTORIAL + "/system-prompt"): {"data": {"memoryId": "same", "systemPrompt": "Hi"}},
    ("GET", TUTORIAL + "/count/{memoryId}"): {},
    ("POST", TUTORIAL + "/clear/{memoryId}"): {},
    ("DELETE", TUTORIAL + "/{memoryId}"): {},
}


def call(client, route, headers, id="same"):
    method, path = route
    path = path.format(id=id, memoryId=id, seq=1)
    return client.request(method, path, headers={"Idempotency-Key": "k", **headers}, **CASES[route])


def fill(tenant, name):
    chat = memory_of(tenant).conversation("same", "hybrid:max_tokens=500,profile=true", owner="k")
    chat.add(user(f"My name is {name}."), {"role": "assistant", "content": f"Hello, {name}."})
    chat.rename(name)
    chat.pin(0)


def all_of(tenant):
    store = current_host().space(tenant).store
    kinds = ("conversation", "profile", "request")
    return [(head.key, head.version) for kind in kinds for head in store.heads("", kind)]


def seen(answer):
    return answer.status_code, answer.content, {**answer.headers, "date": ""}


def test_every_route_has_a_case():
    paths = make_api().openapi()["paths"]
    ours = (path for path in paths if path.startswith((AT, TUTORIAL)))
    assert {(method.upper(), path) for path in ours for method in paths[path]} == set(CASES)


@pytest.mark.parametrize("other", ["alice", "default"])
@pytest.mark.parametrize("route", CASES, ids=" ".join)
def test_a_tenant_neither_sees_nor_changes_anothers(client, route, other):
    theirs, bob, carol = (bearer(key_for(name)) for name in (other, "bob", "carol"))
    fill(other, "Francine")
    client.post(f"{AT}/same/send", json=ASK, headers={"Idempotency-Key": "k", **theirs})
    fill("bob", "Klaus")
    before = all_of(other)
    assert {key.kind for key, _ in before} == {"conversation", "profile", "request"}

    assert call(client, route, {}).status_code == 401
    own = call(client, route, bob)
    assert own.status_code == 409 if route == ("POST", AT) else own.is_success
    without = call(client, route, carol)
    if "{" in route[1]:
        unknown = call(client, route, {**carol, "Idempotency-Key": "other"}, id="nobody's")
        assert seen(without) == seen(unknown)
        assert without.status_code == (404 if route[1].startswith(AT) else 200)
        assert memory_of("carol").conversations() == []
    else:
        assert without.is_success
    for answer, strangers in ((own, ["Francine"]), (without, ["Francine", "Klaus"])):
        assert not any(name in answer.text for name in strangers)
        assert "Idempotent-Replayed" not in answer.headers
    assert all_of(other) == before


def test_a_profile_reaches_only_its_tenants_prompts(client):
    alice, bob = bearer(key_for("alice")), bearer(key_for("bob"))
    fill("alice", "Francine")
    fill("bob", "Klaus")
    for headers, expected in ((alice, ["Francine"]), (bob, ["Klaus"])):
        new = {"id": "new", "owner": "k", "policy": "hybrid:max_tokens=500,profile=true"}
        client.post(AT, json=new, headers=headers)
        prompt = client.post(f"{AT}/new/prompt", json=ASK, headers=headers).text
        assert [name for name in ("Francine", "Klaus") if name in prompt] == expected
