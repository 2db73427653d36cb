"""A file's notes, which keep apart what concerns the whole file and what one conversation."""

from collections import Counter

from memory_core.messages import excerpt
from memory_core.transcripts.base import Notes, Transcript, say_counts


class FileNotes(Notes):
    """Its counts cover the file, and a warning that holds for some conversations names them."""

    def __init__(self) -> None:
        super().__init__()
        self._conversations = 0
        self._counts_of_some = Counter[str]()
        self._warned: dict[str, tuple[str, int]] = {}
        """For a warning of single conversations: the first one's title, and their number."""

    def add_conversation(self, transcript: Transcript) -> None:
        """Count one of the file's conversations, and take in its own notes under its title."""
        self._conversations += 1
        if own := transcript.notes:
            self.counts.update(own.counts)
            self._counts_of_some.update(own.counts)
            for sentence in own.warnings:
                title, count = self._warned.get(sentence, (transcript.title, 0))
                self._warned[sentence] = title, count + 1

    @property
    def warnings(self) -> list[str]:
        named = (self._named(each) for each in self._warned if each not in self._warnings)
        return [*self._warnings, *named]

    def sentences_about(self, transcript: Transcript) -> list[str]:
        """List one conversation's notes and those of the whole file, but none of another's."""
        if self._conversations < 2:
            return self.sentences()
        own = transcript.notes.sentences() if transcript.notes else []
        rest = say_counts(self.counts - self._counts_of_some, "Left out of the whole file")
        return [*own, *rest, *self._warnings]

    def _named(self, sentence: str) -> str:
        title, count = self._warned[sentence]
        if count == self._conversations:
            return sentence
        others = f" and {count - 1:,} more" if count > 1 else ""
        return f"In “{excerpt(title, 60)}”{others}: {sentence}"
