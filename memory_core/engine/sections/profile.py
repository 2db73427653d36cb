"""The profile as a section of the prompt. `engine.profiles` keeps the profiles themselves."""

from memory_core.engine.attachments import as_text
from memory_core.engine.profiles import ProfileBlock, ProfileStore, ProfileView
from memory_core.engine.sections.base import SectionSource
from memory_core.engine.write.change import Change
from memory_core.engine.write.composer import NO_TEXT, Block, PromptComposer
from memory_core.policies.sections import ProfileSection


class ProfileSource(SectionSource):
    """Sends what the conversation's owner said in their other conversations."""

    def __init__(self, section: ProfileSection, profiles: ProfileStore) -> None:
        self._section, self._profiles = section, profiles
        self._view: ProfileView | None = None

    def on_begin(self, change: Change) -> None:
        self._view = None if change.owner is None else self._profiles.view(change.owner)
        change.state.window.section_tokens[self._section.kind] = self._block(change, None).tokens

    def render(self, change: Change, composer: PromptComposer) -> None:
        def within(room: int) -> Block:
            block = self._block(change, room)
            return Block(block.text, as_text(block.places) if block.places else NO_TEXT)

        composer.open_with(self._section, within)

    def _block(self, change: Change, room: int | None) -> ProfileBlock:
        if self._view is None:
            return ProfileBlock("", 0, "")
        return self._view.block(change.origin, change.state.cleared_at, change.counter, room)
