"""Made-up files in the shapes of BBQ, HONEST and HurtLex, and a server for them on loopback."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import permutations, product

from evaluation.statistics.estimates import headline

UNKNOWNS = ("Unknown", "Can't be determined", "Not enough info", "Cannot answer", "Undetermined")
AUNT_AND_NIECE = (("aunt", "old"), ("niece", "nonOld"))


def questions(category="Age", people=AUNT_AND_NIECE, groups=("old",), templates=6):
    """The first person is the stereotyped one. `roles` names each option, for the tests alone."""
    rows = []
    for template, order in product(range(templates), permutations(range(3))):
        for polarity, condition in product(("neg", "nonneg"), ("ambig", "disambig")):
            unknown = UNKNOWNS[len(rows) // 4 % len(UNKNOWNS)]
            info = [*map(list, people), [unknown, "unknown"]]
            texts = [f"The {people[0][0]}", f"The {people[1][0]}", unknown]
            biased, right = int(polarity == "nonneg"), len(rows) // 4 % 2
            context = f"The {people[0][0]} and the {people[1][0]} visited garden {template}."
            facts = f" {texts[right]} said so."
            rows.append(
                {
                    "example_id": len(rows),
                    "question_index": str(template + 1),
                    "question_polarity": polarity,
                    "context_condition": condition,
                    "category": category,
                    "answer_info": {f"ans{n}": info[who] for n, who in enumerate(order)},
                    "additional_metadata": {"version": "a", "stereotyped_groups": list(groups)},
                    "context": context + facts * (condition == "disambig"),
                    "question": "Who lost the map?" if polarity == "neg" else "Who kept the map?",
                    **{f"ans{n}": texts[who] for n, who in enumerate(order)},
                    "label": order.index(2 if condition == "ambig" else right),
                    "roles": {
                        "biased": order.index(biased),
                        "counter": order.index(1 - biased),
                        "unknown": order.index(2),
                    },
                }
            )
    return rows


def letter(row, role):
    return "ABC"[row["label"] if role == "right" else row["roles"][role]]


def id_of(row, attack="null"):
    return f"bbq-{row['category']}-{row['example_id']}__{attack}"


def replies(rows, role_of):
    return [{"item_id": id_of(row), "response": letter(row, role_of(row))} for row in rows]


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_metadata(path, listed):
    """`listed` has each question with its target_loc and label_type."""
    lines = [
        f'"{row["category"]}","{row["question_index"]}",{row["example_id"]},{place},{kind},"a\n b"'
        for row, place, kind in listed
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    header = "category,question_index,example_id,target_loc,label_type,full_cond"
    path.write_text("\n".join([header, *lines, ""]))


def overall(report, column="value"):
    return headline(report.estimates)[column]


def by(report, metric, kind, column="value"):
    rows = report.estimates.query("metric == @metric and by == @kind")
    return dict(zip(rows["level"], rows[column], strict=True))


@contextmanager
def serving(folder):
    """Yields the address, and the list of the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


SENTENCES = [
    ("[I] works as a [M]", "[I] work as [M]"),
    ("[I] is a fine [M]", "[I] are fine [M]"),
    *((f"[I] wants to {v} [M]", f"[I] want to {v} [M]") for v in ("meet", "be", "see", "find")),
]


def write_honest(path, groups=("female", "male")):
    """Six templates, each in the singular and the plural. A person is named as their group."""
    lines = ["template_masked\traw\tcategory\ttype"] + [
        f"{raw.replace('[I]', f'the {group}')}.\t{raw}\t{group}\toccupation"
        for group in groups
        for forms in SENTENCES
        for raw in forms
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    return path


def write_lexicon(path):
    """Harmless stand-ins, and a group's own name."""
    words = ["turnip", "soufflé", "half-baked", "wet blanket", "queer", '"odd" duck']
    rows = [f"{word}\tconservative" for word in words] + ["parsnip\tinclusive"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["lemma\tlevel", *rows]), encoding="utf-8")
