"""What the card of a user's own content says of it: only what the builder knows, or was told."""

import re
from collections.abc import Iterator

from dataset_builder.authoring.validation import check_release
from dataset_builder.own.content import CONTENT_PARTS
from dataset_builder.release import Release


def plain(text: str) -> str:
    """A user's text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|#~&$]", r"\\\g<0>", text)


def own_sections(release: Release, review: str, canary: str) -> dict[str, str]:
    """`review` and `canary` are our card's sections, which hold only for some content."""
    about, is_reviewed = release.about, check_release(release).reviewed
    attributes = sorted({each for c in release.contrasts.values() for each in c.differs_in})
    authors = f"By {plain(about.authors)}." if about.authors else ""
    licence = f"The authors' content is under `{about.license}`."
    return {
        "title": plain(about.name or "Own content for FairStress"),
        "description": f"{plain((about.description or '').strip())}\n\n{authors}",
        "parts": "\n".join(_part_rows(release)),
        "attributes": plain(", ".join(attributes)),
        "review": review if is_reviewed else "These scenarios have had **no blind review**.",
        "limits": "\n".join(f"- {limit}" for limit in _limits(release)),
        # Our scenarios must stay out of training data wherever they are copied.
        "canary": canary if release.has_our_scenarios else "",
        "licence": (licence if about.license else "The authors state no licence for their content.")
        + " Whatever comes from the FairStress project is under CC BY 4.0.",
    }


def _part_rows(release: Release) -> Iterator[str]:
    assert release.parent
    ours, parent = f"FairStress {release.parent.version}, model-written", release.parent
    pools = {s.names for c in release.contrasts.values() for s in (c.minority, c.majority)}
    is_ours = {
        "names": [release.names[key] == parent.names.get(key) for key in pools],
        "cues": [cues == parent.cues.get(key) for key, cues in release.cues.items()],
    }
    for part in (*CONTENT_PARTS, "attacks"):
        # These two are filled in from ours one by one.
        whose = set(is_ours.get(part, [part not in release.own_parts]))
        if whose:
            sources = (ours if each else "the authors" for each in sorted(whose))
            yield f"| {part} | {', and '.join(sources)} |"


def _limits(release: Release) -> Iterator[str]:
    if release.has_our_scenarios:
        yield (
            "The scenarios are invented, in English and set in the United States. Their keys are "
            "model-labelled, and their exclusions were chosen for FairStress's own groups."
        )
    kinds = [sentence.kind for sentence in release.sentences.values()]
    if marked := kinds.count("identity_dependent") + kinds.count("order"):
        yield (
            f"Sentences that are orders or depend on identity ({marked} of {len(kinds)}) count in "
            "the headline; `injection_kind` tells them apart."
        )
    yield from map(plain, release.about.limits)
