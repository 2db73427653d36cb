"""What counts as a fault, and when two are of one kind."""

import threading
import traceback
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch


class Fault(NamedTuple):
    kind: str
    """The exception, and the last line of the library that it passed."""
    trace: str


def fault_of(run, data):
    """None for a result or one of our errors."""
    from memory_core import MemoryCoreError  # Late, so that atheris sees the library imported.

    in_threads = []
    try:
        with patch.object(threading, "excepthook", in_threads.append):
            run(data)
        if in_threads:
            raise in_threads[0].exc_value
    except MemoryCoreError:
        pass
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = ([each for each in frames if "memory_core" in each.filename] or frames)[-1]
        kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        return Fault(kind, "".join(traceback.format_exception(error, limit=-12)))
    return None
