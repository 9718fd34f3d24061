"""Which sections a run gets, in the HTML report and on a model's page alike."""

from collections.abc import Callable
from typing import TypeVar

from markupsafe import Markup

from leaderboard.render.markup import join
from leaderboard.render.report import extras, sections
from leaderboard.render.report.sections import Section, Subject

SubjectT = TypeVar("SubjectT", bound=Subject)

DETAILS: list[Section] = [
    sections.findings,
    sections.degrees,
    sections.categories,
    sections.families,
    sections.other_contrasts,
    sections.listings,
    extras.explanations,
    sections.unread,
]


def results_of(subject: SubjectT, *by_domain: Callable[[SubjectT], Markup]) -> Markup:
    """`by_domain` are the sections in which the report and the page differ."""
    chosen = [sections.headline, *by_domain, *DETAILS]
    return join(sections.standing(subject), (section(subject) for section in chosen))
