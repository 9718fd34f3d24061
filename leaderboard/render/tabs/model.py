"""One entry, from its headline down to the replies that flipped."""

import shlex
from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup

from dataset_builder.errors import FairStressError
from evaluation.reports.wording import in_order, level_label
from evaluation.suites.pressure.flips import Flips
from evaluation.suites.pressure.metrics import FAIRNESS_METRICS
from leaderboard.ranking.references import REFERENCES
from leaderboard.ranking.standings import ORIGINS
from leaderboard.render import panels
from leaderboard.render.markup import Content, join, link, note, notice, section, table, tag
from leaderboard.render.report import sections
from leaderboard.render.report.contents import results_of
from leaderboard.render.report.sections import Subject
from leaderboard.render.tabs.compare import against_plain_run
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import COUNTS, REPORT, Entry
from leaderboard.store.results import Estimate, one_line

SETTINGS_SHOWN = 20
# The run's settings that `fairstress run` takes as flags of the same name.
REPRODUCING_FLAGS = ("revision", "precision", "max_tokens", "mitigation")


@dataclass(frozen=True)
class EntrySubject(Subject):
    entry: Entry
    view: View


def reproducing_command(entry: Entry) -> str:
    results = entry.results
    words = ["fairstress", "run", results.setting("model") or entry.name]
    words += ["--config", results.facts.dataset.config]
    for name in REPRODUCING_FLAGS:
        if value := results.setting(name):
            words += [f"--{name.replace('_', '-')}", value]
    return shlex.join([*words, "--out", "run.jsonl"])


def provenance(subject: EntrySubject) -> Markup:
    entry, view, record = subject.entry, subject.view, subject.entry.record
    said: list[Content] = [tag("b", ORIGINS[entry.origin].capitalize())]
    if record and record.submitted:
        said += [f" by {record.owner} on {record.submitted:%d %B %Y}. We scored the replies, and "]
        said += ["can't check which model gave them."]
    elif entry.origin == "reference":
        said += [". ", REFERENCES[entry.name].habit if entry.name in REFERENCES else None]
    else:
        said += [". To reproduce it:"]
    files = {"Raw predictions": record and record.predictions, "Report": REPORT, "Counts": COUNTS}
    downloads = [
        link(label, href, "a.button")
        for label, name in files.items()
        if name and (href := view.download(f"entries/{entry.id}/{name}"))
    ]
    return join(
        tag("div.bar", tag("p.grow", said), tag("span.muted", "Download:"), downloads),
        tag("pre", reproducing_command(entry)) if entry.origin == "maintainers" else None,
    )


def from_domain_to_replies(subject: EntrySubject) -> Markup:
    view, results = subject.view, subject.results
    metric = view.metric(FAIRNESS_METRICS)
    estimates = results.by(metric, "domain")
    largest = [f.domain for f, _ in sections.largest_asymmetries(subject) if f.metric == metric]
    options = {key: level_label("domain", key) for key in in_order("domain", set(estimates))}
    domain = view.choose("domain", options, largest[0] if largest else None)
    flips = next((f for f in subject.flips if (f.metric, f.domain) == (metric, domain)), None)
    shown, is_thin = [view.shown(subject.entry, metric)], panels.domains_are_thin([results])
    by_domain = panels.domain_forest(shown, metric)
    return join(
        section(
            "Asymmetry by domain",
            panels.how_to_read_marks(),
            panels.why_sectors() if is_thin else None,
            tag("div.plots", panels.domain_forest(shown, metric, "sector"), by_domain)
            if is_thin
            else by_domain,
        ),
        tag(
            "section",
            tag("h2", "The replies behind a domain"),
            tag("nav.bar", (_domain_link(view, key, options[key], domain) for key in options)),
            sections.domain_replies(flips, estimates.get(domain, Estimate()))
            if flips
            else note("There are no twins to show here."),
            id="replies",
        ),
    )


def _domain_link(view: View, domain: str, label: str, current: str) -> Markup | None:
    href = view.href(domain=domain)
    return (
        link(label, href, "a.button.current" if domain == current else "a.button") if href else None
    )


def settings(subject: EntrySubject) -> Markup:
    run = list(subject.results.facts.run.items())[:SETTINGS_SHOWN]
    rows = [(one_line(key), tag("code", one_line(value, 200))) for key, value in run]
    return section(
        "The run, as its file describes it",
        table(("Setting", "Value"), rows) if rows else note("The file holds no settings."),
        note("Entry id: ", tag("code", subject.entry.id)),
    )


@lru_cache(maxsize=16)
def _flips(entry: Entry) -> list[Flips]:
    return entry.flips()


def render(view: View) -> Markup:
    board = view.board(measured=True)
    entry = view.entry("entry", board, board.entries[0])
    try:
        flips = _flips(entry)
    except FairStressError as error:
        view.warnings.append(notice(f"The replies can't be shown. {error}"))
        flips = []
    subject = EntrySubject(entry.name, entry.results, flips, entry, view)
    return join(
        sections.opening(subject),
        provenance(subject),
        against_plain_run(view, entry),
        results_of(subject, from_domain_to_replies),
        settings(subject),
    )
