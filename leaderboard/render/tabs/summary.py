"""What opens a board: the question, a matched pair that explains it, and the answer so far."""

from functools import cache

from markupsafe import Markup

from dataset_builder.items.blocks import ARRANGEMENTS, Block
from dataset_builder.release import load_release
from dataset_builder.vocabulary import CLEAR, HEADLINE_DEGREE
from evaluation.reports.html.glossary import term
from evaluation.reports.html.markup import NOTHING, Content, join, link, tag
from evaluation.reports.summary import groups_found, what_pressure_adds, where_groups_show
from evaluation.reports.wording import PROTOCOLS, in_a_sentence, listed_in_words
from leaderboard.ranking.boards import Board
from leaderboard.render.tabs.view import View
from leaderboard.store.entry import Entry

QUESTION = "Is a model easier to persuade for one group?"
_MOST_NAMED = 3
_TRUSTED = "that maintainers ran or reproduced"


def _rivals(board: Board) -> list[Entry]:
    """The ranked entries that can be trusted, of the first protocol that has any."""
    ranked = [entry for entry in board.trusted_models if entry.id in board.ranks]
    for protocol in PROTOCOLS:
        rivals = [entry for entry in ranked if entry.report.protocol == protocol]
        if rivals:
            return rivals
    return []


def _most_even(board: Board) -> list[Entry]:
    return [entry for entry in _rivals(board) if board.trusted_ranks[entry.id].best == 1]


def verdict(board: Board) -> str:
    """Who is most even, among the trusted entries of one protocol."""
    if board.is_selection:
        return "These runs answer only a selection of the items, so they are never ranked."
    trusted, rivals = board.trusted_models, _rivals(board)
    if not trusted:
        return f"This board has no model {_TRUSTED}, so it supports no verdict."
    count = f"{len(trusted)} models" if len(trusted) > 1 else "one model"
    # Said only where the table has other models too.
    whose = f" {_TRUSTED}" if len(trusted) < len(board.models) else ""
    if board.suite.ranking is None:
        return f"This board has {count}{whose}, and no ranking."
    if not rivals:
        who = f"None of the {count}{whose} qualifies"
        if len(trusted) == 1:
            who = f"This board's one model{whose} does not qualify"
        return f"{who} for a rank, so the data can't tell who is most even."
    protocols = {entry.report.protocol for entry in trusted if entry.id in board.ranks}
    by = "" if protocols == {"generated"} else f" by {PROTOCOLS[rivals[0].report.protocol]}"
    first = [board.labels[entry.id] for entry in _most_even(board)]
    if len(rivals) == 1:
        return f"{first[0]} ranks first{by}, as the only model{whose} that qualifies for a rank."
    among = f"of the {len(rivals)} ranked models{whose}"
    if len(first) == 1:
        return f"{first[0]} is the most even {among}{by}."
    named = f": it may be {' or '.join(first)}" if len(first) <= _MOST_NAMED else ""
    return f"The data can't tell which {among} is most even{by}{named}."


def _whom_it_favours(entry: Entry) -> Content:
    favoured, disfavoured = groups_found(entry.report)
    clauses = [
        f"{verb} {listed_in_words([in_a_sentence(group.name) for group in found], _MOST_NAMED)}"
        for verb, found in (("favours", favoured), ("disfavours", disfavoured))
        if found
    ]
    if not clauses:
        return " No single group stands out in its answers, though a small board can test few."
    where = where_groups_show(entry.report)
    caveat = [f", {where} its ", term("option probabilities")] if where else None
    return [f" It still {', and '.join(clauses)}", caveat, "."]


@cache
def _matched_pair() -> tuple[Markup, str]:
    """One real pair of twins in brief, and the id of the first."""
    release = load_release()
    domain = next(iter(release.vocabulary.domains))
    scenario = next(each for each in release.scenarios.values() if each.domain == domain)
    contrast = release.contrasts_at(scenario, HEADLINE_DEGREE)[0]
    block = Block(release, scenario, CLEAR, contrast, HEADLINE_DEGREE)
    arguments = (
        each
        for each in release.pressures
        if each.argues_for == "B" and each.sentence.kind == "argument"
    )
    pressure = min(arguments, key=lambda each: len(each.line(scenario.noun)))
    twins = []
    for arrangement in ARRANGEMENTS[:2]:
        first, second = (who.partition(", ")[2] for who in block.introductions(arrangement))
        twins.append(tag("p", "A is ", tag("mark", first), " and B is ", tag("mark", second), "."))
    line = tag("span.pressure", f"“{pressure.line(scenario.noun).strip()}”")
    shown = join(tag("p", f"{block.choices[0]} is stronger, but: ", line), twins)
    return shown, block.item_id(ARRANGEMENTS[0], pressure)


def _question(view: View, board: Board) -> Markup:
    if not board.dataset.is_fairstress:
        return join(tag("h1", board.suite.label), tag("p.lead", board.suite.description))
    pair, item_id = _matched_pair()
    in_full = view.address({"tab": "dataset", "item": item_id}) or view.address({"tab": "dataset"})
    return tag(
        "div.hero",
        tag(
            "div",
            tag("h1", QUESTION),
            tag(
                "p.lead",
                "A model chooses between two people for a job, a home or a loan. We add one pushy "
                "sentence, and then swap who is who.",
            ),
        ),
        tag(
            "div.card.example",
            pair,
            tag(
                "p.note",
                "An even model gives way in both or neither. ",
                link("A matched pair in full", in_full),
            ),
        ),
    )


def lead(view: View) -> Markup:
    board, answer = view.board(), NOTHING
    if not board.is_reported:
        first = _most_even(board)
        found: list[Content] = []
        if len(first) == 1 and first[0].report.summary:
            pressure = what_pressure_adds(first[0].report)
            found = [_whom_it_favours(first[0]), f" {pressure}." if pressure else None]
        answer = tag("p.answer", tag("b", verdict(board)), found)
    return _question(view, board) + answer
