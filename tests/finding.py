from memory_core.analysis.find.remedies import remedy
from memory_core.analysis.find.story import TextSearch, with_remedy


def find(timeline, query, at=None, as_fact=False):
    """The answer as Inspect shows it in the end."""
    finding = TextSearch(timeline, query, as_fact).finding(at)
    if finding.to_remedy is None:
        return finding
    return with_remedy(finding, remedy(timeline, finding.to_remedy))
