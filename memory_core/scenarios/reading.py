"""Read scenario files, and find them in folders."""

import os
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path, PurePath

from memory_core.analysis.replay import read_definitions
from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES, Json
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.scenarios.scenario import Scenario
from memory_core.scenarios.steps import Transcripts, no_transcripts, read_steps
from memory_core.scenarios.yaml_nodes import Node, decode_file, documents
from memory_core.transcripts import read_file
from memory_core.transcripts.files import open_binary

SUFFIX = ".memory.yaml"

_KEYS = ("name", "about", "policy", "system", "owner", "tools", "steps")
_OUR_KEY = re.compile(r"""^[\s{]?["']?(steps|policy)["']?\s*:""", re.MULTILINE)


def read_scenarios(
    text: str, file: str, transcripts: Transcripts = no_transcripts
) -> list[Scenario]:
    return [_scenario(node, transcripts) for node in documents(text, file, "a scenario")]


def read_path(path: Path) -> list[Scenario]:
    """Read a scenario file. The transcripts that it names are relative to its folder."""
    return read_scenarios(text_of_file(path), str(path), lambda name: read_file(path.parent / name))


def text_of_file(path: Path) -> str:
    if path.suffix.lower() == ".zip":
        raise InvalidInput(f"{path} is a ZIP; unpack it, and name the folder.")
    with open_binary(path) as file:
        return decode_file(file.read(MAX_BYTES + 1), str(path))


def files_in(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each YAML file outside hidden folders and venvs, and whether it is a scenario."""
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if "pyvenv.cfg" in names:
            folders.clear()
        for path in (Path(place, name) for name in sorted(names)):
            if path.suffix.lower() in (".yaml", ".yml"):
                yield path, ".memory." in path.name or _has_steps(text_of_file(path))


def classic_files() -> dict[str, str]:
    """Return the text of each file of the built-in suite, by its name."""
    found = sorted((files(__package__) / "classic").iterdir(), key=lambda each: each.name)
    return {each.name: each.read_text(encoding="utf-8") for each in found}


def require_runnable(spec: str) -> str:
    """Return the spec, or refuse it if it is as-observed, which cannot be simulated."""
    if not parse_spec(spec).can_simulate:
        raise InvalidInput("The policy as-observed cannot be run; use --observed with a call log.")
    return spec


def read_policy(node: Node) -> str:
    spec = node.text().strip()
    try:
        parse_spec(spec)
    except InvalidInput as error:
        if "=" in spec.partition(":")[0] and node.label.startswith("an entry"):
            raise node.refusal(
                "within [ ], a comma ends a policy; put each one in quotes."
            ) from None
        raise node.refusal(f"{str(error)[0].lower()}{str(error)[1:]}") from None
    return spec


def _scenario(node: Node, transcripts: Transcripts) -> Scenario:
    fields = node.fields(_KEYS, ("steps",))
    policies = map(read_policy, fields["policy"].one_or_more()) if "policy" in fields else ()
    name, about, system = (
        fields[key].text() if key in fields else None for key in ("name", "about", "system")
    )
    scenario = Scenario(
        " ".join(name.split()) if name else PurePath(node.file).name.partition(".")[0],
        tuple(dict.fromkeys(policies)) or (DEFAULT_POLICY,),
        read_steps(fields["steps"], fields.get("owner"), transcripts),
        system,
        (about or "").strip(),
        node.file,
        node.line,
        _tools(fields["tools"]) if "tools" in fields else None,
    )
    if not scenario.expectations:
        raise fields["steps"].refusal(
            'this scenario expects nothing, so it could never fail; add "expect:" to a user step, '
            'with a line such as "prompt_contains: ..." under it.'
        )
    return scenario


def _has_steps(text: str) -> bool:
    """Tell whether the text looks like a scenario. A lesson has steps too, but also lanes."""
    return bool(_OUR_KEY.search(text)) and not re.search("^lanes:", text, re.MULTILINE)


def _tools(node: Node) -> list[Json]:
    if not isinstance(node.value, str):
        raise node.refusal('tools takes JSON as text; write "tools: |" and indent it below.')
    with node.locating_errors():
        return read_definitions(node.value, "tools")
