import os

import pytest
from hypothesis import HealthCheck, settings

from memory_core import Memory
from memory_core.policies import reasons, registry, spec
from tests.mock_openai import MockOpenAI
from tests.policies.plugin_policies import POLICIES
from tests.servers.harness import SERVERS, ServerError, chosen

os.environ["LANGSMITH_TRACING"] = "false"
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "150")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    try:
        chosen(os.environ.get("STORES", ""))
    except ServerError as error:
        raise pytest.UsageError(f"STORES: {error}") from None


def pytest_terminal_summary(terminalreporter):
    wanted = chosen(os.environ.get("STORES", ""))
    if skipped := [name for name in SERVERS if name not in wanted]:
        terminalreporter.write_line(
            f"Stores skipped, since each needs a server: {', '.join(skipped)}.\n"
            'Run them with make test-stores, or some with make test-stores STORES="redis mongodb".'
        )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker has all the tests of real models, so that two never write the same download."""
    for item in items:
        if item.get_closest_marker("real_models"):
            item.add_marker(pytest.mark.xdist_group("real_models"))


def pytest_runtest_setup(item):
    wanted = os.environ.get("CI") == "true" or os.environ.get("REAL_MODELS") == "1"
    if item.get_closest_marker("real_models") and not wanted:
        pytest.skip("It downloads a model; set REAL_MODELS=1 to run it.")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's own data, key and endpoint."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "MEMORY_LAB_STORE"):
        monkeypatch.delenv(name, raising=False)
    for name in ["OPENAI_PARAMETERS", *(x for x in os.environ if x.startswith("ANTHROPIC_"))]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MEMORY_LAB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    return tmp_path / "home"


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path / 'chat.db'}"


@pytest.fixture(params=["memory", "sqlite"])
def memory(request, url):
    with Memory(url if request.param == "sqlite" else None) as opened:
        yield opened


@pytest.fixture
def endpoint():
    with MockOpenAI() as server:
        yield server


@pytest.fixture
def plugins(monkeypatch):
    """Registers the tests' own policies, and afterwards forgets any that a test has registered."""
    monkeypatch.setattr(registry, "_registered", {})
    for policy in POLICIES:
        registry.register(policy)
    yield
    spec._parse.cache_clear()
    reasons._own_reasons.cache_clear()
