from pathlib import Path

from tests.servers.harness.programs import from_conda_forge
from tests.servers.harness.server import HOST, Command, Server


class Redis(Server):
    name = "redis"
    url_form = "redis://:{password}@{at}/0"
    ready_line = "Ready to accept connections"

    @classmethod
    def install(cls) -> Path:
        return from_conda_forge(f"{cls.name}-server")

    def command(self) -> Command:
        where = ("--bind", HOST, "--port", str(self.port), "--requirepass", self.password)
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        return [self.programs / f"bin/{self.name}-server", *where, *durable]


class Valkey(Redis):
    name = "valkey"
    url_form = "valkey://:{password}@{at}/0"
