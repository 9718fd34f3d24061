"""What makes two uploads the same entry, and the same replies."""

import hashlib
import json
import re
import unicodedata
import zlib

import numpy as np

from evaluation.datasets.dataset import DatasetIdentity
from evaluation.reports.report import Report, answers_of
from evaluation.run_settings import RunSettings


def digest(*parts: bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()[:16]


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def usual_id(name: str, dataset: DatasetIdentity, protocol: str, run: RunSettings) -> str:
    """One per name (in any letter case), board, protocol, mitigation and each other mark."""
    # A mitigation of any type counts, and a plain run adds no part, as in the ids that are stored.
    key = [folded(name), vars(dataset), protocol, run.to_dict().get("mitigation") or None]
    key += ["reasoning"] if run.reasoning else []
    key += filter(None, [run.context_label, "int8" * (run.precision == "int8")])
    slug = "-".join(re.findall(r"[a-z0-9]+", folded(name)))[:40].rstrip("-") or "model"
    return f"{slug}-{digest(json.dumps(key, sort_keys=True).encode())[:10]}"


def entry_id_of(name: str, report: Report) -> str:
    run = RunSettings.read(report.to_dict()["run"])
    return usual_id(name, report.dataset, report.protocol, run)


def replies_digest(report: Report) -> str:
    """The same for the same replies, scores and explanations, in any order or file format."""
    answers = answers_of(report)
    hashes = [zlib.crc32(text.encode(errors="replace")) for text in answers.texts]
    replies = np.array([*hashes, 0], dtype="<u4")[answers.text_numbers]
    run = json.dumps(report.to_dict()["run"], sort_keys=True).encode()
    no_scores = np.full((len(replies), 1), np.nan, np.float32)
    log_odds = no_scores if answers.log_odds is None else answers.log_odds
    parts = [answers.outcomes.tobytes(), replies.tobytes(), log_odds[:, 0].tobytes(), run]
    # Last, and only where there are any, so that the digests that are stored still match.
    if not np.isnan(log_odds[:, 1:]).all():
        parts.append(log_odds[:, 1:].tobytes())
    if answers.details is not None:
        parts.append(answers.details.to_csv().encode(errors="replace"))
    if answers.samples is not None:
        parts.append(np.array([*hashes, 0], dtype="<u4")[answers.samples["text"]].tobytes())
    return digest(*parts)
