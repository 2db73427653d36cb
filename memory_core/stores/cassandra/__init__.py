"""Opens Cassandra as a store. Written from its documentation, and never run against a server."""

import re
import ssl
from collections import Counter
from typing import Any

from memory_core.errors import InvalidInput, StoreError
from memory_core.messages import counted
from memory_core.stores.address import Address
from memory_core.stores.base import Store
from memory_core.stores.cassandra import cql
from memory_core.stores.nosql import needs_setup
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, NO_PERMISSION, ErrorKind
from memory_core.stores.staged import StagedStore

_OPTIONS = (
    *("local_dc", "consistency", "replication_factor", "protocol_version"),
    *("ssl", "ssl_ca", "ssl_cert", "ssl_key", "ssl_server_name"),
)
_NAME_THE_SERVER = (
    "its certificate is not for its IP address; add ?ssl_server_name= with the name that it is for"
)
_BAD_CREDENTIALS = 0x0100
# Overloaded, bootstrapping, and a lightweight transaction whose result is unknown.
_UNSURE = (0x1001, 0x1002, 0x1700)


def connect(address: Address) -> Store:
    from memory_core.stores.cassandra.backend import CassandraBackend

    keyspace, cluster = _keyspace(address), _cluster(address)
    try:
        session = cluster.connect()
        if needs_setup(address, _read_layout(session, address), cql.LAYOUT):
            if keyspace not in cluster.metadata.keyspaces:
                centres = [host.datacenter for host in cluster.metadata.all_hosts()]
                session.execute(_keyspace_ddl(address, _replication_factor(address, centres)))
            for statement in cql.set_up(keyspace, address.prefix):
                session.execute(statement)  # The driver waits for the nodes to agree on each.
        statements = cql.statements(keyspace, address.prefix)
        return StagedStore(CassandraBackend(session, statements, _is_local(address)))
    except BaseException:
        cluster.shutdown()
        raise


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    import cassandra
    from cassandra.cluster import NoHostAvailable
    from cassandra.connection import ConnectionException

    name, code = type(error).__name__, getattr(error, "code", None)
    if isinstance(error, NoHostAvailable):
        causes = [diagnose(cause) for cause in error.errors.values()]
        refusals = (
            cause for cause in causes if cause[0] is ErrorKind.LOGIN or cause[1] == _NAME_THE_SERVER
        )
        return next(refusals, (ErrorKind.UNREACHABLE, causes[0][1] if causes else "no node is up"))
    if isinstance(error, cassandra.AuthenticationFailed) or code == _BAD_CREDENTIALS:
        return ErrorKind.LOGIN, name
    if isinstance(error, OSError) and "IP address mismatch" in str(error):
        return ErrorKind.OTHER, _NAME_THE_SERVER
    if isinstance(error, OSError | ConnectionException | cassandra.UnresolvableContactPoints):
        return ErrorKind.UNREACHABLE, str(error)
    # Never BUSY, which promises that nothing was written.
    unsure = (cassandra.Timeout, cassandra.OperationTimedOut, cassandra.CoordinationFailure)
    if isinstance(error, (cassandra.Unavailable, *unsure)) or code in _UNSURE:
        return ErrorKind.UNREACHABLE, f"too few nodes answered: {name}"
    if isinstance(error, cassandra.Unauthorized):
        return ErrorKind.OTHER, NO_PERMISSION
    if isinstance(error, cassandra.InvalidRequest):
        return ErrorKind.OTHER, str(error)  # Values are bound apart, so it holds none.
    return ErrorKind.OTHER, name


def schema(address: Address) -> str:
    keyspace = _keyspace(address)
    lines = ["-- With create=false, a role then needs only SELECT and MODIFY on these tables."]
    if factor := _int_option(address, "replication_factor"):
        lines.append(f"{_keyspace_ddl(address, factor)};")
    else:
        lines.append("-- Make the keyspace first. N is 3, or the number of nodes if that is less:")
        lines.append(f"-- {_keyspace_ddl(address, 'N')};")
    lines += (f"{statement};" for statement in cql.set_up(keyspace, address.prefix))
    return "\n".join(lines) + "\n"


def _keyspace(address: Address) -> str:
    if not re.fullmatch(r"\w{1,48}", address.database, re.ASCII):
        raise InvalidInput(
            "A Cassandra URL ends with a keyspace of up to 48 letters, digits and underscores, as "
            "in cassandra://localhost/chat."
        )
    return address.database


def _replication_factor(address: Address, centres: list[str]) -> int:
    """Return the URL's factor if the cluster can meet it. `centres` has each node's data centre."""
    nodes = min(Counter(centres).values())
    factor, advice = (
        _int_option(address, "replication_factor"),
        f"?replication_factor={min(nodes, 3)}",
    )
    if factor is None:
        raise StoreError(
            f"{address.where} has no such keyspace; make it as `memory-lab schema URL` shows, or "
            f"add {advice} to have it made."
        )
    if factor > nodes:
        raise StoreError(
            f"{address.where} has a data centre of {counted(nodes, 'node')}, too few for {factor} "
            f"replicas, so a quorum could fail; use {advice}."
        )
    return factor


def _keyspace_ddl(address: Address, factor: int | str) -> str:
    return (
        f'CREATE KEYSPACE IF NOT EXISTS "{_keyspace(address)}" WITH replication = '
        f"{{'class': 'NetworkTopologyStrategy', 'replication_factor': {factor}}}"
    )


def _int_option(address: Address, option: str) -> int | None:
    value = address.options.get(option)
    if value is not None and not re.fullmatch(r"[1-9][0-9]?", value):
        raise InvalidInput(f"The option {option} in the store's URL takes a small whole number.")
    return int(value) if value else None


def _is_local(address: Address) -> bool:
    level = address.options.get("consistency", "quorum").lower()
    if level not in ("quorum", "local_quorum"):
        raise InvalidInput("A Cassandra store's consistency is quorum or local_quorum.")
    return level == "local_quorum"


def _read_layout(session: Any, address: Address) -> int | None:
    keyspace = session.cluster.metadata.keyspaces.get(address.database)
    if keyspace is None or f"{address.prefix}layout" not in keyspace.tables:
        return None
    table = cql.table_names(address.database, address.prefix)["layout"]
    row = session.execute(f"SELECT version FROM {table} WHERE name = 'layout'").one()
    return int(row[0]) if row else None


def _tls_context(options: dict[str, str]) -> ssl.SSLContext | None:
    if options.get("ssl", "false") not in ("true", "false"):
        raise InvalidInput("A Cassandra store's option ssl takes true or false.")
    implying_tls = {"ssl_ca", "ssl_cert", "ssl_server_name"}
    if options.get("ssl") != "true" and not options.keys() & implying_tls:
        return None
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_ca"))
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"))
    except OSError:
        raise InvalidInput("A certificate or key in the store's URL cannot be read.") from None
    return context


def _cluster(address: Address) -> Any:
    from cassandra import ConsistencyLevel as Level
    from cassandra import policies
    from cassandra.auth import PlainTextAuthProvider
    from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
    from cassandra.query import tuple_factory

    if address.options.keys() - _OPTIONS:
        raise InvalidInput(f"A Cassandra URL's options are prefix, create, {', '.join(_OPTIONS)}.")
    is_local, version = _is_local(address), _int_option(address, "protocol_version")
    nearby = policies.DCAwareRoundRobinPolicy(address.options.get("local_dc", ""))
    profile = ExecutionProfile(
        load_balancing_policy=policies.TokenAwarePolicy(nearby),
        retry_policy=policies.FallthroughRetryPolicy(),
        consistency_level=Level.LOCAL_QUORUM if is_local else Level.QUORUM,
        serial_consistency_level=Level.LOCAL_SERIAL if is_local else Level.SERIAL,
        request_timeout=ANSWER_SECONDS,
        row_factory=tuple_factory,
    )
    hosts = address.display_url.split("/")[2].split(",")
    login = address.user and PlainTextAuthProvider(address.user, address.password or "")
    server_name = address.options.get("ssl_server_name")
    return Cluster(
        # The driver gives every node that it discovers the same port.
        [re.sub(r":[0-9]+$", "", host).strip("[]") or "localhost" for host in hosts],
        port=address.port or 9042,
        auth_provider=login,
        ssl_context=_tls_context(address.options),
        # Without a name, the driver checks each certificate against its node's IP address.
        ssl_options={"server_hostname": server_name} if server_name else None,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        reconnection_policy=policies.ConstantReconnectionPolicy(0.5, max_attempts=None),
        connect_timeout=CONNECT_SECONDS,
        control_connection_timeout=ANSWER_SECONDS,
        monitor_reporting_enabled=False,
        **({"protocol_version": version} if version else {}),
    )
