"""The output of `memory-lab check`: text, JSON Lines, and JUnit XML for CI servers."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from memory_core.cli.shared import print_table, printable
from memory_core.messages import counted, excerpt
from memory_core.scenarios.checking import SIMULATED, Result

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def print_result(result: Result) -> None:
    how = "observed" if result.policy is None else f"simulated under {result.policy}"
    rate = f"{result.rate}, " if result.runs > 1 else ""
    print(printable(f"{result.word:5} {result.scenario.name} ({rate}{how})"), flush=True)
    for line in result.explanation():
        print(f"      {printable(line)}")


def print_totals(results: Sequence[Result]) -> None:
    print()
    _print_grid(results)
    passed, errors = sum(r.passed for r in results), sum(r.error is not None for r in results)
    counts = f"{passed:,} passed, {len(results) - passed - errors:,} failed"
    counts += f", {errors:,} could not run" if errors else ""
    print(f"{counted(len(results), 'check')}: {counts}.")
    if results[0].policy is not None:
        print(f"{SIMULATED} To test your own application, use --observed.")


def print_json(result: Result) -> None:
    failures = [
        {
            "line": each.expectation.line,
            "expectation": each.expectation.key,
            "value": each.expectation.value,
            "conversation": each.conversation,
            "step": each.step,
            "cause": each.cause,
            "explanation": each.explanation,
        }
        for each in result.failures
    ]
    line = {
        "scenario": result.scenario.name,
        "file": result.scenario.file,
        "policy": result.policy,
        "basis": result.basis,
        "passed": result.passed,
        "runs": result.runs,
        "passes": result.passes,
        "failures": failures,
        "notes": result.notes,
        "error": result.error,
    }
    print(json.dumps(line), flush=True)


def junit_xml(results: Sequence[Result]) -> bytes:
    """Return a report with a suite for each file, and a case for each scenario and policy."""
    root = Element("testsuites", _junit_counts(results), name="memory-lab")
    for file, grouped in groupby(results, lambda result: result.scenario.file):
        of_file = list(grouped)
        suite = SubElement(root, "testsuite", _junit_counts(of_file), name=_xml_safe(file))
        suite.extend([_junit_case(result) for result in of_file])
    indent(root)
    xml: bytes = tostring(root, "utf-8", xml_declaration=True)
    return xml


def _print_grid(results: Sequence[Result]) -> None:
    policies = list(dict.fromkeys(result.policy for result in results))
    rows: dict[int, list[str]] = {}
    for result in results:
        name = printable(excerpt(result.scenario.name, 50))
        row = rows.setdefault(id(result.scenario), [name, *["-"] * len(policies)])
        cell = f"{result.passes}/{result.runs}" if result.runs > 1 else result.word
        row[1 + policies.index(result.policy)] = "ok" if cell == "PASS" else cell
    if len(rows) > 1 and len(policies) > 1:
        numbers = [str(number) for number in range(1, len(policies) + 1)]
        print_table([["", *numbers], *rows.values()], "<" * (len(policies) + 1))
        print()
        print_table([(n, printable(str(x))) for n, x in zip(numbers, policies, strict=True)], "><")
        print()


def _junit_counts(results: Sequence[Result]) -> dict[str, str]:
    return {
        "tests": str(len(results)),
        "failures": str(sum(result.word == "FAIL" for result in results)),
        "errors": str(sum(result.word == "ERROR" for result in results)),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _junit_case(result: Result) -> Element:
    file = _xml_safe(result.scenario.file)
    name = _xml_safe(f"{result.scenario.name}[{result.policy or result.basis}]")
    case = Element("testcase", name=name, classname=file, file=file, time=f"{result.seconds:.3f}")
    details = _xml_safe("\n".join(result.explanation()))
    if result.error is not None:
        SubElement(case, "error", message=_xml_safe(result.error)).text = details
    elif not result.passed:
        first = result.failures[0]
        message = _xml_safe(first.sentence)
        SubElement(case, "failure", message=message, type=str(first.cause)).text = details
    lines = ["Observed: held against what was really sent." if result.policy is None else SIMULATED]
    lines += [f"{result.rate}."] if result.runs > 1 else []
    SubElement(case, "system-out").text = _xml_safe("\n".join([*lines, *result.notes]))
    return case


def _xml_safe(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
