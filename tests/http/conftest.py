"""The routes on a real socket on loopback, served by a thread of the test's own process."""

import socket
import threading
import time

import httpx2
import pytest
import uvicorn

from memory_core.hosting.host import current_host, start_with
from memory_core.hosting.keys import add_key
from memory_core.hosting.options import Options
from memory_core.server import AccessMiddleware
from tests.mock_openai import KEY, MODEL


@pytest.fixture(scope="session")
def address():
    """One server for all tests: it finds each test's store and options at every request."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(AccessMiddleware(), log_config=None, lifespan="off"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.01)
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = server.force_exit = True
    thread.join()


@pytest.fixture(autouse=True)
def no_faults(caplog):
    yield
    start_with(Options())
    # Not asyncio's: another test's asynchronous client may be collected in the server's loop.
    logged = (record for record in caplog.get_records("call") if record.name != "asyncio")
    errors = [record for record in logged if record.levelname == "ERROR"]
    assert [record.exc_text or record.message for record in errors] == []


@pytest.fixture
def client(address):
    with httpx2.Client(base_url=address, timeout=30, verify=False) as opened:
        yield opened


@pytest.fixture
def configured(endpoint, monkeypatch):
    """The mock as the operator's endpoint. It must come before the test's first request."""
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_MODEL", MODEL)
    return endpoint


def key_for(tenant):
    return add_key(current_host().store, tenant)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def memory_of(tenant="default"):
    return current_host().space(tenant).memory
