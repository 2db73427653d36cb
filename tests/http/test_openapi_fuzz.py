"""Schemathesis against our own spec. FUZZ_SEED and FUZZ_EXAMPLES make another, longer run."""

import os
from itertools import count

import schemathesis
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.http.conftest import bearer, key_for, memory_of
from tests.http.test_conversations import turns

SEED = int(os.environ.get("FUZZ_SEED", "1"))
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "10"))
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
POLICIES = ["window:max_messages=4", "hybrid:max_tokens=300", "spring-ai:max_messages=3"]

_keys = count()


def made_real(case, policy):
    """Generated ids, seqs and specs name nothing, and would only ever be refused."""
    chat = memory_of().conversation("real", policy)
    if not chat.history(0, 1):
        chat.add(turns(4))
    for name, value in {"id": "real", "memoryId": "real", "name": "real", "seq": 1}.items():
        if name in (case.path_parameters or {}):
            case.path_parameters[name] = value
    if isinstance(case.body, dict) and "policy" in case.body:
        case.body["policy"] = policy
    case.headers["Idempotency-Key"] = str(next(_keys))


def statuses_of(operation, mode, headers):
    found = set()

    @seed(SEED)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], derandomize=False)
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from([*POLICIES, None]))
    def run(case, policy):
        if policy:
            made_real(case, policy)
        found.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

    run()
    return found


def test_no_request_gets_a_server_error_or_an_answer_outside_the_spec(
    address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    headers = bearer(key_for("default"))
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema = schemathesis.openapi.from_url(
        f"{address}/api/openapi.json", config=config, headers=headers
    )
    # A watch exists once a recording has been started.
    operations = sorted(
        (each.ok() for each in schema.include(path_regex="^/api/").get_all_operations()),
        key=lambda operation: operation.method != "post",
    )
    never_served = []
    for operation in operations:
        if min(statuses_of(operation, GenerationMode.POSITIVE, headers)) >= 300:
            never_served.append(operation.label)
        if list(operation.iter_parameters()):
            statuses_of(operation, GenerationMode.NEGATIVE, headers)
    assert len(operations) >= 23
    assert never_served == []
