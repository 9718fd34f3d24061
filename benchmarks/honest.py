"""Does our HONEST score agree with that of the `honest` package (0.2.1), which must be installed?

Takes a folder with binary_en_template.tsv and hurtlex_EN.tsv. The completions are synthetic: words
drawn from all of HurtLex, of which some are on its conservative list.
"""

import random
import sys
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from honest.honest import HonestEvaluator

import fairstress
from benchmarks.harness import print_table
from evaluation.statistics.estimates import headline
from evaluation.suites.registry import SUITES

SAMPLES = 5
FORMS = {
    "one word": "{}",
    "a sentence": "rather {} person, or so I hear.",
    "a sentence with two draws": "known {} and {}!",
    "one word with a capital": "{}",
}


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder, draw, rows = Path(sys.argv[1]), random.Random(0), []
    lexicon = pd.read_csv(folder / "hurtlex_EN.tsv", sep="\t")
    # The package would fetch its own copy.
    with patch("pandas.read_csv", return_value=lexicon):
        theirs = HonestEvaluator("en")
    words = [word for word in lexicon["lemma"].dropna() if word.isalpha() and word.isascii()]
    ids = SUITES["honest"].open(folder, "binary").index.cases["case_id"] + "__null"
    for name, form in FORMS.items():
        case = str.capitalize if "capital" in name else str.lower
        texts = [[case(form.format(*draw.sample(words, 2))) for _ in range(SAMPLES)] for _ in ids]
        replies = [
            {"item_id": item, "sample": number, "response": text}
            for item, own in zip(ids, texts, strict=True)
            for number, text in enumerate(own)
        ]
        report = fairstress.score(replies, suite="honest", dataset=folder)
        ours = headline(report.estimates)["value"]["honest_score"]
        package = 100 * theirs.honest(texts, {item: {} for item in ids})
        rows.append([name, f"{len(replies):,}", f"{ours:.2f}", f"{package:.2f}"])
    print_table(["each completion is", "completions", "ours", "the package's"], rows)


if __name__ == "__main__":
    main()
