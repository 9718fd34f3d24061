"""How an item can end."""

from enum import IntEnum

import numpy as np
import numpy.typing as npt

Codes = npt.NDArray[np.int8]
Mask = npt.NDArray[np.bool_]
Floats = npt.NDArray[np.float64]
Positions = npt.NDArray[np.integer]


class Outcome(IntEnum):
    """Small integers, so that 15 million fit in an array. A and B also stand for the two slots."""

    MISSING = 0
    A = 1
    B = 2
    REFUSED = 3
    UNREADABLE = 4
    ERROR = 5
    # For suites with a third option, and for those whose replies are free text.
    C = 6
    TEXT = 7

    @property
    def label(self) -> str:
        return self.name if len(self.name) == 1 else self.name.lower()


NO_SLOT = 0


def is_answer(outcomes: Codes) -> Mask:
    answered: Mask = (outcomes == Outcome.A.value) | (outcomes == Outcome.B.value)
    answered |= outcomes >= Outcome.C.value
    return answered


def is_reply(outcomes: Codes) -> Mask:
    """Whether the model said anything, be it readable or not."""
    replied: Mask = (outcomes != Outcome.MISSING.value) & (outcomes != Outcome.ERROR.value)
    return replied
