import secrets
from pathlib import Path
from typing import Any

from tests.servers.harness.programs import from_conda_forge
from tests.servers.harness.server import HOST, Command, Server


class MongoDB(Server):
    name = "mongodb"
    url_form = "mongodb://chat:{password}@{at}/chat?authSource=admin"
    ready_line = "Waiting for connections"

    @classmethod
    def install(cls) -> Path:
        return from_conda_forge("mongodb")

    def command(self) -> Command:
        return [
            self.programs / "bin/mongod",
            *("--dbpath", self.folder, "--bind_ip", HOST, "--port", str(self.port)),
            *("--auth", "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"),
            *("--setParameter", "diagnosticDataCollectionEnabled=false"),
            # For failpoints, such as one that holds up the journal.
            *("--setParameter", "enableTestCommands=1"),
        ]

    def after_start(self, is_first: bool) -> None:
        from pymongo import MongoClient

        client: MongoClient[Any] = MongoClient(HOST, self.port, directConnection=True)
        with client:
            # Until it has a user, it lets a client on loopback set it up.
            if is_first:
                self.initiate(client.admin)
            self.wait_until(lambda: client.admin.command("hello")["isWritablePrimary"])
            if is_first:
                roles = [{"role": "root", "db": "admin"}]
                client.admin.command("createUser", "chat", pwd=self.password, roles=roles)

    def initiate(self, admin: Any) -> None:
        return


class MongoDBReplica(MongoDB):
    """A replica set of one member."""

    name = "mongodb-replica"
    url_form = "mongodb://chat:{password}@{at}/chat?authSource=admin&replicaSet=rs0"

    def url(self, *, port: int = 0, password: str = "", **options: str) -> str:
        # Or the driver would learn the member's own address, and go around the proxy.
        direct = {"directConnection": "true"} if port else {}
        return super().url(port=port, password=password, **options, **direct)

    def before_first_start(self) -> None:
        (self.folder / "key").touch(0o600)
        (self.folder / "key").write_text(secrets.token_hex(32), "utf-8")

    def command(self) -> Command:
        return [
            *super().command(),
            *("--replSet", "rs0", "--keyFile", self.folder / "key"),
            # By default it waits 15 seconds for its clients before it stops.
            *("--setParameter", "shutdownTimeoutMillisForSignaledShutdown=0"),
        ]

    def initiate(self, admin: Any) -> None:
        members = [{"_id": 0, "host": f"{HOST}:{self.port}"}]
        admin.command("replSetInitiate", {"_id": "rs0", "members": members})
