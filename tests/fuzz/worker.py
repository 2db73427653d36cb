"""Runs one target under atheris. It goes on after a fault, so that one run finds many kinds."""

import importlib
import logging
import os
import random
import signal
import sys
import time
from pathlib import Path

import atheris

from tests.fuzz.faults import fault_of
from tests.fuzz.mutator import Mutator

PROCESSOR_SECONDS_AN_INPUT = 10
# libFuzzer's timeout is by the wall clock. It is for a hang in C, which no signal interrupts.
CAPS = ("-rss_limit_mb=1500", "-timeout=300", "-max_len=200000")


class TooSlow(BaseException):
    """No `except Exception` in the code under test can swallow it."""


def interrupt(*_):
    raise TooSlow


def stay_offline(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("An input reached for the network.")


def main(name, seconds, folder):
    target = importlib.import_module(f"tests.fuzz.targets.{name}")
    corpus, seen, inputs = folder / "corpus", set(), 0
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
        target.run(seed)  # A seed must be sound, and what loads on first use is not to be timed.
    started = time.process_time()

    def run(data):
        nonlocal inputs
        inputs += 1
        signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS_AN_INPUT)
        fault = fault_of(target.run, data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if fault and fault.kind not in seen:
            seen.add(fault.kind)
            (folder / f"{fault.kind}.input").write_bytes(data)
            (folder / f"{fault.kind}.txt").write_text(fault.trace, "utf-8", "backslashreplace")
            print(f"{name}: {fault.kind}", flush=True)
        if (used := time.process_time() - started) >= seconds:
            print(f"{name}: {inputs:,} inputs in {used:.0f} s, {len(seen)} faults", flush=True)
            os._exit(bool(seen))

    def mutate(data, most, seed):
        return target.mutate(data, Mutator(random.Random(seed), atheris.Mutate))[:most]

    signal.signal(signal.SIGPROF, interrupt)
    arguments = [name, str(corpus), f"-artifact_prefix={folder}/", *CAPS]
    atheris.Setup(arguments, run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    sys.addaudithook(stay_offline)
    logging.disable()
    # Around the whole run, since the library imports much on first use.
    with atheris.instrument_imports(include=["memory_core"]):
        main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
