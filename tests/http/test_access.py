"""Who is admitted: the checks of origin, access key, session and body size."""

import http.client
import socket

import pytest

from memory_core.engine import frame
from memory_core.hosting import auth, key_value, tenant
from memory_core.hosting.host import Host, current_host, start_with
from memory_core.hosting.keys import keys_in, revoke_key
from memory_core.hosting.options import Options
from memory_core.server.errors import MAX_BODY_BYTES
from memory_core.stores import Entry
from tests.http.conftest import bearer, key_for, memory_of
from tests.talk import user
from tests.test_cli import lines, run

ROUTE = "/api/v1/watches"
CHAT = "/watch/shop/v1/chat/completions"
PAGE = "/api/openapi.json"
HELLO = {"messages": [user("Hi")]}
# Only the options say so: the server itself listens on loopback.
EXPOSED = Options("0.0.0.0")


@pytest.mark.parametrize("path", [CHAT, "/api/v1/watches/shop/recordings", "/", "/sign-in"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.test"},
        {"Host": "localhost.shop.test"},
        {"Host": "shop.test@localhost"},
        {"Host": "10.0.0.7"},
        {"Origin": "https://shop.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_another_sites_page_cannot_reach_it(client, path, headers):
    assert client.post(path, json=HELLO, headers=headers).status_code == 403
    assert client.get(ROUTE).json() == {"watches": []}


def test_another_site_may_link_to_a_page_but_not_sign_anyone_out(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/api/docs", headers=link).status_code == 200
    answer = client.get("/sign-out", headers=link)
    assert (answer.status_code, "Set-Cookie" in answer.headers) == (403, False)


def test_its_own_names_and_pages_can(client, address):
    start_with(Options(names=("lab.test",)))
    assert client.get(ROUTE).status_code == 401
    client.headers.update(bearer(key_for("ann")))
    for host in ("localhost:1", "[::1]:80", "LAB.test"):
        assert client.get(ROUTE, headers={"Host": host}).status_code == 200
    assert client.get(ROUTE, headers={"Origin": address}).status_code == 200


def test_a_key_counts_at_once_and_so_does_its_revocation(client):
    ann, bob = key_for("ann"), key_for("bob")
    for headers in ({}, bearer("sk-other"), bearer(ann[:-1] + "x"), bearer(ann[:17] + bob[17:])):
        answer = client.post(CHAT, json=HELLO, headers=headers)
        assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert client.get(ROUTE, headers=bearer(ann)).status_code == 200
    revoke_key(current_host().store, "ann")
    assert client.get(ROUTE, headers=bearer(ann)).status_code == 401
    revoke_key(current_host().store, bob)
    assert [client.get(ROUTE, headers=h).status_code for h in (bearer(bob), {})] == [401, 200]


def test_a_slow_reading_of_the_keys_does_not_undo_a_later_one(monkeypatch):
    host, key = current_host(), key_for("ann")

    def overtaken(store):
        monkeypatch.setattr(auth, "keys_in", keys_in)
        keys = keys_in(store)
        revoke_key(store, key)
        host.auth.refresh()
        return keys

    monkeypatch.setattr(auth, "keys_in", overtaken)
    host.auth.refresh()
    with pytest.raises(auth.NotAdmitted, match="revoked"):
        host.auth.by_token(key, {})


def test_beyond_loopback_revoking_the_last_key_admits_nobody(client):
    start_with(EXPOSED)
    key = key_for("ann")
    for host, status in [("10.0.0.7:8501", 200), (socket.gethostname(), 200), ("shop.test", 403)]:
        assert client.get(ROUTE, headers={**bearer(key), "Host": host}).status_code == status
    revoke_key(current_host().store, key)
    assert [client.get(path).status_code for path in (ROUTE, "/")] == [401, 401]


def test_only_streamlits_own_files_need_no_key(client):
    key_for("ann")
    paths = ("/static/js/a.b.js", "/static/js/%2e%2e/a", "/static/js/%2e%2e", "/media/a.json")
    assert [client.get(path).status_code == 401 for path in paths] == [False, True, True, True]


def test_the_tenant_default_has_what_was_stored_without_a_key(client):
    client.post(CHAT, json=HELLO)
    before = client.get(ROUTE).json()
    assert client.get(ROUTE, headers=bearer(key_for("default"))).json() == before != {"watches": []}


def test_signing_in_opens_the_pages_but_no_route(client):
    key, page = key_for("ann"), "/api/openapi.json?a=1"
    assert "send Authorization" in client.get(page).text
    asked = client.get(page, headers={"Accept": "text/html"})
    assert f'name="next" type="hidden" value="{page}"' in asked.text
    assert "unknown or revoked" in client.post("/sign-in", data={"key": key[:-1]}).text
    answer = client.post("/sign-in", data={"key": f" {key}\n", "next": page})
    assert answer.headers["Location"] == page
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert key[17:] not in answer.headers["Set-Cookie"]
    assert [client.get(path).status_code for path in (page, ROUTE)] == [200, 401]
    client.get("/sign-out")
    assert client.get(page).status_code == 401


def cookie_for(client, key):
    """Signs in from a fresh browser, and gives its Cookie header."""
    client.cookies.clear()
    cookie = client.post("/sign-in", data={"key": key}).headers["Set-Cookie"].partition(";")[0]
    client.cookies.clear()
    return {"Cookie": cookie}


def test_signing_out_ends_that_session_and_no_other(client):
    key = key_for("ann")
    laptop, phone = cookie_for(client, key), cookie_for(client, key)
    client.get("/sign-out", headers=laptop)
    later = cookie_for(client, key)
    statuses = [client.get(PAGE, headers=each).status_code for each in (laptop, phone, later)]
    assert statuses == [401, 200, 200]


def test_signing_in_with_another_key_ends_the_browsers_session(client):
    ann, bob = key_for("ann"), key_for("bob")
    cookie = cookie_for(client, ann)
    for key, status in [("wrong", 200), (ann, 200), (bob, 401)]:
        client.post("/sign-in", data={"key": key}, headers=cookie)
        assert client.get(PAGE, headers=cookie).status_code == status


def test_a_cookie_is_worth_nothing_to_another_process_on_the_store(client, home):
    value = cookie_for(client, key_for("ann"))["Cookie"].partition("=")[2]
    first = current_host()
    second = Host(first.store_url, home, Options())
    assert first.auth.by_cookie({first.auth.cookie: value}).tenant == "ann"
    with pytest.raises(auth.NotAdmitted):
        second.auth.by_cookie({second.auth.cookie: value})


def test_a_keys_oldest_sessions_make_room_but_not_another_tenants(client, monkeypatch):
    monkeypatch.setattr(auth, "_MAX_SESSIONS_OF_A_KEY", 2)
    ann, bob = key_for("ann"), key_for("bob")
    cookies = [cookie_for(client, key) for key in (bob, ann, ann, ann)]
    assert [client.get(PAGE, headers=each).status_code for each in cookies] == [200, 401, 200, 200]


def test_a_demo_does_not_pretend_to_sign_a_visitor_out(client):
    start_with(Options(demo=True))
    client.get("/")
    answer = client.get("/sign-out")
    assert (answer.status_code, "Set-Cookie" in answer.headers) == (404, False)


@pytest.mark.parametrize("next", ["//shop.test", "https://shop.test", "/\\shop.test", "/\r\nX: y"])
def test_signing_in_leads_to_no_other_site(client, next):
    answer = client.post("/sign-in", data={"key": key_for("ann"), "next": next})
    assert answer.headers["Location"] == "/"


@pytest.mark.parametrize(
    "path", [CHAT, "/api/v1/conversations", "/api/chat-memory/chat", "/sign-in"]
)
def test_a_body_over_the_limit_is_refused_before_it_is_sent(address, path):
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=20)
    connection.request("POST", path, headers={"Content-Length": MAX_BODY_BYTES + 1})
    answer = connection.getresponse()
    assert (answer.status, b"limit of 32 MB" in answer.read()) == (413, True)
    connection.close()


@pytest.mark.parametrize("path", [CHAT, "/api/v1/conversations", "/sign-in"])
def test_a_body_of_unstated_length_is_refused_at_the_limit(address, path):
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=20)
    connection.request("POST", path, headers={"Transfer-Encoding": "chunked"})
    connection.send(b"%x\r\n%b" % (2 * MAX_BODY_BYTES, bytes(MAX_BODY_BYTES + 1)))
    answer = connection.getresponse()
    assert (answer.status, b"limit of 32 MB" in answer.read()) == (413, True)
    connection.close()


def test_each_visitor_to_a_demo_has_a_space_by_cookie_or_by_token(client):
    start_with(Options(demo=True))
    memory_of().conversation("the teacher's").add(user())
    refused = client.post(CHAT, json=HELLO, headers=bearer("any"))
    offered = refused.json()["error"]["message"].rpartition(" ")[2]
    assert (refused.status_code, client.cookies) == (401, {})
    assert client.post(CHAT, json=HELLO, headers=bearer(offered)).status_code == 200
    client.cookies.clear()
    client.get("/")
    client.post(CHAT, json=HELLO)
    (token,) = client.cookies.values()
    assert len(client.get(ROUTE).json()["watches"]) == 1
    client.cookies.clear()
    client.get("/")
    assert client.get(ROUTE).json() == {"watches": []}
    assert client.get("/api/v1/conversations").text.count("teacher") == 0
    assert len(client.get(ROUTE, headers=bearer(token)).json()["watches"]) == 1
    assert client.get(ROUTE, headers=bearer(key_for("default"))).status_code == 401


def test_a_visitors_space_is_erased_some_hours_after_its_last_use(client, monkeypatch, home):
    def after(hours):
        micros = start + round(hours * 3600e6)
        for module in (key_value, tenant):
            monkeypatch.setattr(module, "now", lambda: micros)

    start_with(Options(demo=True))
    start, host = key_value.now(), current_host()
    client.get("/")
    client.post(CHAT, json=HELLO)
    folder = host.space(host.auth.by_cookie(client.cookies).tenant).folder
    folder.mkdir(parents=True)
    for hours in (3, 6):
        after(hours)
        host.sweep()
        assert len(client.get(ROUTE).json()["watches"]) == 1
    after(10.1)
    Host(host.store_url, home, Options()).sweep()
    assert (host.store.scopes(), folder.exists()) == ([], False)
    assert client.get(ROUTE).json() == {"watches": []}


def test_the_command_adds_lists_and_revokes_keys_that_are_stored_hashed(client, home):
    key = run("keys", "add", "ann").stdout.decode().strip()
    (listed,) = lines(run("keys", "list", "--json"))
    assert (listed["tenant"], key.startswith(f"mlk_{listed['id']}_")) == ("ann", True)
    assert not any(key[17:].encode() in file.read_bytes() for file in home.iterdir())
    assert [client.get(ROUTE, headers=h).status_code for h in ({}, bearer(key))] == [401, 200]
    assert b"No key is left" in run("keys", "revoke", listed["id"]).stderr
    assert client.get(ROUTE, headers=bearer(key)).status_code == 401


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["keys", "add", "~ demo"], "A tenant's name has"),
        (["keys", "add", "_ann"], "begins with a letter or digit"),
        (["keys", "revoke", "nobody"], "No key matches the id or tenant 'nobody'"),
        (["serve", "--host", "0.0.0.0"], "memory-lab keys add TENANT, or pass --demo"),
        (["--host", "0.0.0.0"], "memory-lab keys add TENANT, or pass --demo"),
        (["serve", "--allow-host", "lab.test"], "--allow-host would open every conversation"),
        (["serve", "--policy", "windw"], "windw"),
        (["--demo", "--folder", "missing"], "--folder takes a folder"),
    ],
)
def test_the_command_refuses_in_one_sentence(arguments, cause):
    done = run(*arguments)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert cause in done.stderr.decode()


@pytest.mark.parametrize("body", [b"garbage", frame("key", []), frame("key", [7])])
def test_a_damaged_key_opens_nothing_and_keeps_the_door_shut(client, body):
    key, store = key_for("ann"), current_host().store
    (head,) = store.heads("", "key")
    store.commit(head._replace(version=1, length=2, body=body), [Entry(1, 0, b"")], head.version)
    assert [client.get(ROUTE, headers=h).status_code for h in ({}, bearer(key))] == [401, 401]
