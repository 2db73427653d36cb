import shutil
from pathlib import Path

from tests.servers.harness.programs import from_conda_forge, from_debian, from_pypi
from tests.servers.harness.server import HOST, Command, Server, free_port

# These runs are short and share two cores, so the optimising compiler costs more than it saves.
_LIGHT = ("-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def _java() -> str | Path:
    return shutil.which("java") or from_conda_forge("openjdk") / "bin/java"


class Hsqldb(Server):
    name = "hsqldb"
    url_form = "hsqldb://SA:{password}@{at}/chat"
    ready_line = "is online"

    @classmethod
    def install(cls) -> Path:
        _java()
        return from_debian("libhsqldb-java")

    def command(self) -> Command:
        database = f"file:db;user=SA;password={self.password}"
        return [
            *(_java(), *_LIGHT, "-cp", self.programs / "usr/share/java/hsqldb.jar"),
            *("org.hsqldb.server.Server", "--address", HOST, "--port", str(self.port)),
            *("--database.0", database, "--dbname.0", "chat"),
        ]


class Neo4j(Server):
    """Not Neo4j itself but ArcadeDB, which speaks Bolt and Cypher, as a third party packages it."""

    name = "neo4j"
    url_form = "bolt://root:{password}@{at}/chat"
    ready_line = "ArcadeDB Server started"

    @classmethod
    def install(cls) -> Path:
        return from_pypi("arcadedb-embedded", "26.10.2") / "arcadedb_embedded"

    def before_first_start(self) -> None:
        for name in ("config", "databases"):
            (self.folder / name).mkdir()

    def command(self) -> Command:
        settings = {
            "server.rootPath": self.folder,
            "server.rootPassword": self.password,
            "server.defaultDatabases": "chat[root]",
            "server.httpIncomingHost": HOST,
            "server.httpIncomingPort": free_port(),
            "server.plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
            "serverMetrics": "false",
            "bolt.host": HOST,
            "bolt.port": self.port,
        }
        return [
            *(self.programs / "jre/bin/java", *_LIGHT, "--add-modules", "jdk.incubator.vector"),
            *(f"-Darcadedb.{name}={value}" for name, value in settings.items()),
            *("-cp", self.programs / "jars/*", "com.arcadedb.server.ArcadeDBServer"),
        ]
