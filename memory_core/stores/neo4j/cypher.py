"""Every statement, in Cypher that Neo4j 5 and ArcadeDB both run.

A conversation has a random `life`, which begins the `place` of each of its entries and messages.
They are always found by that in an index, never by walking the conversation's relationships.
"""

LAYOUT = 1

_INDEXED = (
    ("Conversation", "recent"),
    ("Conversation", "due"),
    ("Conversation", "erased"),
    ("Message", "place"),
)
_UNIQUE = (("Layout", "name"), ("Conversation", "name"), ("Entry", "place"))


class Cypher:
    """The store's statements, for labels that begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        conversation, entry, message, layout = (
            prefix + label for label in ("Conversation", "Entry", "Message", "Layout")
        )
        self.set_up = [
            *(
                f"CREATE CONSTRAINT {prefix}{label.lower()}_{key} IF NOT EXISTS "
                f"FOR (n:{prefix}{label}) REQUIRE n.{key} IS UNIQUE"
                for label, key in _UNIQUE
            ),
            *(
                f"CREATE INDEX {prefix}{label.lower()}_{key} IF NOT EXISTS "
                f"FOR (n:{prefix}{label}) ON (n.{key})"
                for label, key in _INDEXED
            ),
            f"MERGE (n:{layout} {{name: 'layout'}}) ON CREATE SET n.version = {LAYOUT}",
        ]
        self.layout = f"MATCH (n:{layout}) RETURN n.version"

        named = f"MATCH (c:{conversation} {{name: $name}})"
        # Neo4j reads without a lock. A write takes one, which is then held to the end.
        locked = f"{named} SET c.lock = true REMOVE c.lock WITH c"
        # There is always at least one link, even if it leads nowhere, so a success counts a row.
        append = f"""
            FOREACH (row IN $entries |
                CREATE (:{entry} {{place: c.life + row.place, version: $version, body: row.body}}))
            FOREACH (row IN $messages |
                CREATE (:{message} {{
                    place: c.life + row.place, seq: row.seq, turn: row.turn, role: row.role,
                    text: row.text, tokens: row.tokens, created_at: row.created_at
                }})-[:IN]->(c))
            WITH c UNWIND $links AS link
            WITH c.life + link[0] AS earlier, c.life + link[1] AS later
            OPTIONAL MATCH (a:{message} {{place: earlier}})
            OPTIONAL MATCH (b:{message} {{place: later}})
            FOREACH (x IN CASE WHEN a IS NULL OR b IS NULL THEN [] ELSE [1] END |
                CREATE (a)-[:NEXT]->(b))
            RETURN count(*)"""
        self.create_log = (
            f"CREATE (c:{conversation} {{name: $name, life: $life}}) SET c += $head {append}"
        )
        self.append_commit = f"{locked} WHERE c.version = $expected SET c += $head {append}"
        self.append_batch = f"{named} {append}"
        self.version_at = f"""
            {named} WITH c.life + $place AS wanted
            MATCH (e:{entry} {{place: wanted}}) RETURN e.version"""

        # The head is one property, since a reader could see several change one by one.
        self.head = f"{named} RETURN c.head"
        self.log = f"{named} RETURN c.life, c.origin, c.last_seq"
        in_range = "WHERE n.place >= $low AND n.place < $high"
        self.places = f"MATCH (n:{entry}) {in_range} RETURN n.place"
        self.bodies = f"""
            UNWIND $places AS wanted MATCH (n:{entry} {{place: wanted}}) RETURN n.place, n.body"""
        self.heads = f"""
            MATCH (c:{conversation}) WHERE c.recent >= $low AND c.recent < $high
            RETURN c.head ORDER BY c.recent"""
        self.page = f"{self.heads} SKIP $offset LIMIT $limit"
        self.expired = f"""
            MATCH (c:{conversation}) WHERE c.due >= $low AND c.due < $high
            RETURN c.head LIMIT $limit"""
        self.scopes = f"MATCH (c:{conversation}) WHERE c.scope IS NOT NULL RETURN DISTINCT c.scope"

        # A delete empties the node at once, and removes it when all its other nodes have gone.
        self.delete = f"""
            {locked} WHERE c.name = $name AND ($expected IS NULL OR c.version = $expected)
            WITH c, c.name + c.life AS erased SET c = {{erased: erased}}"""
        self.erased = f"""
            MATCH (c:{conversation}) WHERE c.erased >= $low AND c.erased < $high RETURN c.erased"""
        self.erase_some = [
            f"MATCH (n:{label}) {in_range} WITH n LIMIT $limit DETACH DELETE n RETURN count(*)"
            for label in (message, entry)
        ]
        self.erase_last = f"MATCH (c:{conversation} {{erased: $erased}}) DETACH DELETE c"
