"""When the error of a server's store says that a write may have landed."""

import pytest

from memory_core import StoreError
from memory_core.stores import retrying
from memory_core.stores.address import read_address
from memory_core.stores.retrying import ErrorKind, RetryingStore

REFUSED = OSError("Error 111 connecting to db:1. Connection refused.")
WRAPPED = OSError("Could not connect")
WRAPPED.__cause__ = ConnectionRefusedError()
DROPPED = OSError("Connection reset")
QUOTING = OSError("Connection reset [parameters: 'Why was my connection refused?']")


class Failing:
    """Raises each error in turn, and the last one from then on."""

    def __init__(self, errors):
        self._errors = list(errors)

    def commit(self, *_):
        raise self._errors.pop(0) if self._errors[1:] else self._errors[0]


def diagnose(error):
    return ErrorKind.UNREACHABLE, str(error).partition(" [")[0]


@pytest.mark.parametrize(
    ("errors", "is_in_doubt"),
    [
        ([REFUSED], False),
        ([WRAPPED], False),
        ([DROPPED], True),
        ([DROPPED, REFUSED], True),
        ([QUOTING], True),
    ],
)
def test_a_write_is_in_doubt_only_if_it_may_have_been_sent(errors, is_in_doubt, monkeypatch):
    monkeypatch.setitem(retrying._PATIENCE_SECONDS, ErrorKind.UNREACHABLE, 0.02)
    store = RetryingStore(lambda _: Failing(errors), diagnose, read_address("redis://db:1"))
    with pytest.raises(StoreError, match="cannot be reached") as raised:
        store.commit(None, [], None)
    assert ("landed whole or not at all" in str(raised.value)) is is_in_doubt
