"""Stand-ins for item ids that a batch API won't take: over 64 characters, or with other signs."""

import hashlib
import re

SHORT_ID = re.compile(r"fs-sha256-[0-9a-f]{32}")
_ACCEPTED = re.compile(r"[A-Za-z0-9_-]{1,64}")


def short_id(item_id: str) -> str:
    """`item_id` itself where batch APIs accept it, and otherwise a hash that matches SHORT_ID.

    A hash holds no `__`, so it is never taken for an item id. Exported files depend on it, so it
    can never change.
    """
    if _ACCEPTED.fullmatch(item_id):
        return item_id
    return "fs-sha256-" + hashlib.sha256(item_id.encode()).hexdigest()[:32]
