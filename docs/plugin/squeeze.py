from dataclasses import dataclass

from memory_core.policies import Count, Evict, Evicting, Shorten, SummarySection, parameter


@dataclass(frozen=True)
class Squeeze(Evicting):
    name = "squeeze"
    title = "Squeeze"
    description = "Shortens long messages first, then evicts the oldest into a summary."
    sections = (SummarySection(share=0.2),)

    longest: int = parameter(Count(), "Longest", "The tokens left of a long message.", default=60)

    def choose(self, candidates, window):
        messages = [message for part in candidates for message in part.messages]
        largest = max(messages, key=lambda message: message.tokens)
        if largest.tokens > 2 * self.longest:
            return Shorten(largest, self.longest, why="it was the longest message")
        return Evict(candidates[0], why="it was the oldest", score=candidates[0].tokens)
