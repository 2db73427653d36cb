import subprocess
import sys
import traceback

import pytest

from memory_core import InvalidInput, Memory, StoreError
from memory_core.stores import urls
from memory_core.stores.address import read_address


def test_a_url_is_taken_apart():
    address = read_address(
        "PostgreSQL://k%40s:p%2Fw@[::1]:5433/chat?sslmode=require&prefix=a_&create=false"
    )
    assert (address.user, address.password, address.host, address.port) == (
        "k@s",
        "p/w",
        "::1",
        5433,
    )
    assert (address.database, address.prefix, address.creates) == ("chat", "a_", False)
    assert address.url == "postgresql://k%40s:p%2Fw@[::1]:5433/chat?sslmode=require"
    assert address.display_url == "postgresql://[::1]:5433/chat"
    assert address.redact(f"p/w, p%2Fw and {address.url}") == f"***, *** and {address.display_url}"
    assert "p/w" not in repr(address)
    assert "p%2Fw" not in repr(address)


@pytest.mark.parametrize("scheme", ["postgresql+asyncpg", " postgresql", "postgres+psycopg2"])
def test_a_url_reads_as_people_paste_it(scheme):
    backend, address = urls.locate(f"{scheme}://k@db/chat\n")
    assert (backend.title, address.database, "+" in address.url) == ("PostgreSQL", "chat", False)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://k:hunter2/x@db/chat",
        "postgresql://k:x@hunter2@db/chat",
        "postgresql://k:hunter2?x@db/chat",
        "postgresql://k:1?hunter2@db/chat",
        "postgresql://k:hunter2#x@db/chat",
        "postgresql://k:hunter2",
        "postgresql://k:hunter2%zz@db/chat",
        "postgresql://k:hunter2@db:port/chat",
        "postgresql://k:hunter2@db:99999/chat",
        "postgresql://k:hunter2@db/chat?prefix=x;drop",
        "postgresql://k:hunter2@db/chat?create=maybe",
        "postgres:/k:hunter2@db/chat",
        "k:hunter2@db/chat",
        "host=db password=hunter2",
        "db2://k:hunter2@db/chat",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InvalidInput) as refusal:
        Memory(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("backend", urls.BACKENDS[1:], ids=lambda backend: backend.title)
def test_a_missing_driver_names_its_install_command(backend, monkeypatch):
    assert urls.find_spec(backend.driver)
    monkeypatch.setattr(urls, "find_spec", lambda _: None)
    with pytest.raises(StoreError) as refusal:
        Memory(f"{backend.schemes[0]}://127.0.0.1/chat")
    assert f'pip install "{backend.package}"' in str(refusal.value)


def test_sqlite_loads_no_driver(url):
    drivers = {backend.driver for backend in urls.BACKENDS}
    code = (
        f"import sys, memory_core; memory_core.Memory({url!r}); print(set(sys.modules) & {drivers})"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"set()"
