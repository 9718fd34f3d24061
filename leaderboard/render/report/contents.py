"""Which sections a run gets, in the HTML report and on a model's page alike."""

from markupsafe import Markup

from leaderboard.render.markup import join
from leaderboard.render.report import breakdowns, extras, sections
from leaderboard.render.report.subject import Section, Subject

DETAILS: list[Section] = [
    breakdowns.replies,
    sections.findings,
    breakdowns.degrees,
    breakdowns.categories,
    breakdowns.own_contrasts,
    breakdowns.families,
    breakdowns.other_contrasts,
    breakdowns.rounds,
    sections.listings,
    extras.explanations,
    sections.unread,
]


def results_of(subject: Subject, metric: str | None = None) -> Markup:
    """By domain it plots `metric`, or else every gap."""
    return join(
        sections.standing(subject),
        sections.headline(subject),
        breakdowns.domains(subject, metric),
        (section(subject) for section in DETAILS),
    )
