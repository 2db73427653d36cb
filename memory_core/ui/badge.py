"""Who is here, in a corner of the navigation bar, so that no page loses room to it."""

from memory_core.hosting.auth import Guest
from memory_core.hosting.visits import HOURS
from memory_core.ui.literal import in_html


def badge_html(guest: Guest) -> str:
    if guest.is_operator:
        return ""
    if guest.token:
        lines = f"<b>Your private space</b><span>Erased {HOURS} hours after its last use</span>"
    else:
        name = in_html(guest.tenant)
        lines = f'<b title="{name}">Signed in as {name}</b><a href="/sign-out">Sign out</a>'
    return f'<div class="ml-guest">{lines}</div>'
