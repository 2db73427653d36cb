"""Opens Neo4j 5 as a store. It has only been run against ArcadeDB's Bolt server."""

from memory_core.stores.address import Address
from memory_core.stores.base import Store
from memory_core.stores.neo4j.cypher import LAYOUT, Cypher
from memory_core.stores.nosql import needs_setup
from memory_core.stores.retrying import ANSWER_SECONDS, ErrorKind

# Another instance made the same index, or erased the same node, at the same moment.
_RACES = ("AlreadyExists", "EntityNotFound", "ConstraintValidationFailed", "LockClientStopped")


def connect(address: Address) -> Store:
    from memory_core.stores.neo4j.session import Session
    from memory_core.stores.neo4j.store import Neo4jStore

    session, cypher = Session(address), Cypher(address.prefix)
    try:
        found = max((version for (version,) in session.run(cypher.layout)), default=None)
        if needs_setup(address, found, LAYOUT):
            for statement in cypher.set_up:
                session.run(statement)
    except BaseException:
        session.close()
        raise
    return Neo4jStore(session, cypher)


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    from neo4j import exceptions as errors

    if isinstance(error, TimeoutError | errors.ConnectionAcquisitionTimeoutError):
        return ErrorKind.UNREACHABLE, f"no answer in {ANSWER_SECONDS} seconds"
    if isinstance(error, errors.ServiceUnavailable | errors.SessionExpired | OSError):
        return ErrorKind.UNREACHABLE, str(error).partition("\n")[0].rstrip(":")
    if isinstance(error, errors.ConfigurationError):
        return ErrorKind.OTHER, str(error)
    if not isinstance(error, errors.Neo4jError):
        return ErrorKind.OTHER, type(error).__name__
    # The server's own words may repeat a property's value, so only the code is told.
    code = error.code or type(error).__name__
    if isinstance(error, errors.AuthError) or code.endswith("AuthenticationRateLimit"):
        return ErrorKind.LOGIN, code
    if isinstance(error, errors.DatabaseUnavailable) or "TransactionTimedOut" in code:
        return ErrorKind.UNREACHABLE, code
    if isinstance(error, errors.TransientError) or code.endswith(_RACES):
        return ErrorKind.BUSY, code
    return ErrorKind.OTHER, code


def schema(address: Address) -> str:
    return "".join(f"{statement};\n" for statement in Cypher(address.prefix).set_up)
