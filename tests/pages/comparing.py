"""What the tests of the Compare page share."""

import io
import json
import re
from html import unescape
from urllib.parse import parse_qs, parse_qsl

from memory_core.ui.common import widgets
from memory_core.ui.common.uploads import cache_upload
from tests.compare.conftest import orders
from tests.pages.conftest import markup

NEAR = orders(25, 3)


def uploaded(*chats):
    text = "\n".join(json.dumps({"messages": chat}) for chat in chats)
    return cache_upload(io.BytesIO(text.encode()), "mine.jsonl")


def links(app):
    found = re.findall(r'href="inspect\?([^"]+)"', markup(app))
    return [dict(parse_qsl(unescape(each))) for each in found]


def runs_in_explore(app):
    """The address of each run in the table of runs, by its spec."""
    found = re.findall(r'<code>([^<]+)</code></td>.*?href="explore\?([^"]+)"', markup(app))
    return {spec: parse_qs(unescape(query)) for spec, query in found}


def upload(app, **chats):
    """Upload a JSON file of each name at once. Bytes are sent as they are."""
    contents = (x if isinstance(x, bytes) else json.dumps(x).encode() for x in chats.values())
    files = [
        (f"{name}.json", x, "application/json") for name, x in zip(chats, contents, strict=True)
    ]
    return app.file_uploader[0].set_value(files).run()


def click(app, monkeypatch, label, after=""):
    """Press the first button in the HTML that has this label and stands after that text."""
    found = re.search(rf'{after}.*?data-ml-click="(\d+):(\w+):(\d+)">{label}', markup(app))
    heard = [widgets.Click(int(found[1]), found[2], int(found[3]))]
    monkeypatch.setattr(widgets, "listen_for_click", lambda: heard.pop() if heard else None)
    app.run()


def param(app, name):
    value = app.query_params.get(name, [])
    return [value] if isinstance(value, str) else value
