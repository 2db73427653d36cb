import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.http.test_conversations import AT

MANUAL = Path(__file__).parents[2] / "docs/reference/http.md"


@pytest.fixture
def spec(client):
    return client.get("/api/openapi.json").json()


def test_the_page_loads_only_our_own_files(client):
    page = client.get("/", follow_redirects=True)
    assert (page.url.path, '"validatorUrl": null' in page.text) == ("/api/docs", True)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    addresses = re.findall(r'(?:src|href)="(.*?)"', page.text)
    assert [each.startswith("/api/docs/") for each in addresses] == [True] * 3
    assert all(len(client.get(each).raise_for_status().content) > 1000 for each in addresses)
    assert client.get("/api/docs/redoc.standalone.js").status_code == 404


def test_every_reference_leads_somewhere(spec):
    names = set(re.findall(r'"#/components/schemas/(.*?)"', json.dumps(spec)))
    assert names == set(spec["components"]["schemas"])


def test_every_write_takes_an_idempotency_key(spec):
    without = {
        path
        for path, operations in spec["paths"].items()
        for method, operation in operations.items()
        if method != "get"
        and path.startswith((AT, "/api/chat-memory"))
        and "Idempotency-Key" not in [each["name"] for each in operation.get("parameters", ())]
    }
    assert without == {AT + "/search", AT + "/{id}/search", AT + "/{id}/prompt"}


def test_the_examples_work_as_they_are(client, spec):
    answers = {}
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            if path.startswith(AT) and "requestBody" in operation:
                [name] = re.findall(r"schemas/(\w+)", json.dumps(operation["requestBody"]))
                [body] = spec["components"]["schemas"][name]["examples"]
                answer = client.request(method, path.format(id="klaus"), json=body)
                answers[path] = answer.raise_for_status()
    assert "Klaus" in answers[AT + "/{id}/send"].json()["reply"]["text"]


def test_the_manual_lists_every_route(spec):
    manual = MANUAL.read_text(encoding="utf-8")
    for path, operations in spec["paths"].items():
        for prefix in filter(path.startswith, (AT, "/api/chat-memory")):
            for method in operations:
                assert f"| `{method.upper()} {path.removeprefix(prefix) or '/'}" in manual


def test_the_manuals_python_prints_what_it_says(address, capsys):
    [code] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)
    exec(code.replace("http://127.0.0.1:8501", address), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\n *# (.*)", code)


@pytest.mark.skipif(not shutil.which("curl"), reason="It needs curl.")
def test_the_manuals_commands_print_what_they_say(address):
    examples = re.findall(r"^\$ (curl .*)\n(.*)", MANUAL.read_text(encoding="utf-8"), re.M)
    assert examples
    for command, expected in examples:
        words = shlex.split(command.replace("http://127.0.0.1:8501", address))
        assert subprocess.check_output(words, encoding="utf-8") == expected
