"""One entry: where it comes from, and its whole report."""

import shlex

from markupsafe import Markup

from evaluation.options import as_flags
from evaluation.remedies.registry import RecordedRemedy
from evaluation.reports.highlights import largest_metric
from evaluation.reports.html.document import main_results, results_of
from evaluation.reports.html.markup import (
    NOTHING,
    Content,
    join,
    link,
    note,
    notice,
    section,
    table,
    tag,
)
from evaluation.reports.html.side_by_side import Run, side_by_side
from evaluation.reports.wording import folded, one_line
from evaluation.running import recorded_options
from evaluation.selection import COLUMNS
from leaderboard.model_card import CARD, card_of
from leaderboard.ranking.references import REFERENCES
from leaderboard.ranking.standings import ORIGINS
from leaderboard.render.tabs.compare import against_plain_run
from leaderboard.render.tabs.evidence import subject_of
from leaderboard.render.tabs.view import View, metrics_of
from leaderboard.store.entry import COUNTS, REPORT, Entry
from leaderboard.store.hub_models import HubModel

SETTINGS_SHOWN = 20


def reproducing_command(entry: Entry) -> str:
    report, run = entry.report, entry.run.public()
    # The entry's own config and selection, which may be only a part of its run's.
    options: dict[str, object] = {"config": report.dataset.config}
    if report.dataset.is_fairstress:
        options["dataset_version"] = report.dataset.version
    else:
        options["suite"] = report.suite
    for name, value in recorded_options(run).items():
        if name not in COLUMNS:
            options.setdefault(name, value)
    needed = {"base_url": run.server, "mitigation": RecordedRemedy.of(run).placeholder}
    options |= {name: value for name, value in needed.items() if value}
    flags = as_flags(options | report.selection | {"out": "run.jsonl"})
    return shlex.join(["fairstress", "run", run.model or entry.name, *flags])


def _origin(entry: Entry) -> Content:
    record, check = entry.record, entry.verification
    if entry.origin == "reference":
        return [". ", REFERENCES[entry.name].habit if entry.name in REFERENCES else None]
    if not (record and record.submitted):
        return "."
    submitted = f" by {record.owner} on {record.submitted:%d %B %Y}. "
    if check is None:
        sampled = " They were sampled, so no rerun can verify them." if entry.run.is_sampled else ""
        return [submitted, "We scored the replies, and can't check which model gave them.", sampled]
    return [
        submitted,
        tag("b", "Reproduced" if check.reproduced else "Not reproduced"),
        f" by maintainers on {check.date:%d %B %Y}: {one_line(check.model) or 'the model'} gave "
        f"the same answer to {check.agreed:,} of {check.sampled:,} sampled items.",
    ]


def provenance(view: View, entry: Entry) -> Markup:
    """Who vouches for the figures, and what the Hub says of the model."""
    hub = entry.hub_model or HubModel()
    facts = [hub.size and f"{hub.size} parameters", hub.license and f"the licence {hub.license}"]
    stated = " and ".join(filter(None, facts))
    return join(
        note(
            tag("b", ORIGINS[entry.origin].capitalize()),
            _origin(entry),
            f" The Hub gives it {stated}." if stated else None,
        ),
        _part_of(view, entry),
    )


def reuse(view: View, entry: Entry) -> Markup:
    record = entry.record
    files = {"Raw predictions": record and record.predictions, "Report": REPORT, "Counts": COUNTS}
    addresses = {
        label: view.download(f"entries/{entry.id}/{name}") for label, name in files.items() if name
    }
    downloads = [link(label, href, "a.button") for label, href in addresses.items() if href]
    withdrawal = view.reloading_address({"tab": "submit", "withdraw": entry.whole_id or entry.id})
    action = "Withdraw the whole run" if entry.whole_id else "Withdraw this entry"
    card_file = view.download(f"entries/{entry.id}/{CARD}")
    card = tag(
        "details",
        tag("summary", "Text for its model card"),
        note(
            "This is what ",
            tag("code", "fairstress card"),
            " writes. ",
            link("Download", card_file),
        ),
        tag("pre", str(card_of(entry.report, entry.name)), id="card"),
    )
    command = [tag("p", "This command repeats the run:"), tag("pre", reproducing_command(entry))]
    return section(
        "Use these results",
        tag("div.bar", tag("span.muted", "Download:"), downloads),
        card,
        command if entry.origin == "maintainers" else None,
        note("Is it yours? ", link(action, withdrawal, "a.button"))
        if withdrawal and entry.origin == "self-reported"
        else None,
    )


def _part_of(view: View, entry: Entry) -> Markup:
    whole = view.snapshot.entries.get(entry.whole_id or "")
    if whole is None:
        return NOTHING
    return notice(
        f"These are the {entry.report.dataset.config} items of ",
        link(f"a larger run, on {whole.report.dataset.config}", view.page_of(whole)),
        ". The raw predictions are those of the whole run.",
    )


def settings(entry: Entry) -> Markup:
    run = list(entry.run.public().to_dict().items())[:SETTINGS_SHOWN]
    rows = [(one_line(key), tag("code", one_line(value, 200))) for key, value in run]
    return section(
        "The run, as its file describes it",
        table(("Setting", "Value"), rows) if rows else note("The file holds no settings."),
        note("Entry id: ", tag("code", entry.id)),
    )


def other_suites(view: View, entry: Entry) -> Markup:
    """For each suite, the namesake that is most like this entry. Anyone may use a name, so each
    says whose run it is."""

    def likeness(other: Entry) -> tuple[bool, bool, bool, int]:
        is_own = bool(entry.record and other.record and entry.record.owner == other.record.owner)
        answered = other.report.counts.get("answered", 0)
        return other.report.marks == entry.report.marks, is_own, other.is_trusted, answered

    def whose(other: Entry) -> Content:
        owner = other.record.owner if other.record and other.record.submitted else None
        by_owner = f" by {owner}" if owner else ""
        origin = f"{ORIGINS[other.origin].capitalize()}{by_owner}. "
        return origin, "This page." if other is entry else link("Its page", view.page_of(other))

    name = folded(entry.name)
    namesakes = (e for e in view.snapshot.entries.values() if folded(e.name) == name)
    chosen = {each.report.suite: each for each in [*sorted(namesakes, key=likeness), entry]}
    return side_by_side([Run(each.report, whose(each)) for each in chosen.values()])


def render(view: View) -> Markup:
    board = view.board(measured=True)
    entry = view.entry(board)
    metric = view.metric(board, metrics_of(board, entry), largest_metric(entry.report))
    subject = subject_of(view, board, entry)
    return join(
        main_results(subject, provenance(view, entry)),
        against_plain_run(board, entry),
        results_of(subject, metric),
        other_suites(view, entry),
        reuse(view, entry),
        settings(entry),
    )
