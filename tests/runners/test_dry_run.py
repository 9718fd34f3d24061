"""The cost and the precision that a dry run foresees."""

import math

import pytest
from typer.testing import CliRunner

import fairstress
from benchmarks.dry_run import SHIPPED, checked
from dataset_builder.errors import FairStressError
from evaluation.messages import Kind
from fairstress.cli import app
from tests.samples import noted

HIRING = {"config": "lite", "domain": "hiring_employment"}


def dry_run(*arguments):
    result = CliRunner().invoke(app, ["run", "m", "--dry-run", *arguments])
    assert result.exit_code == 0, result.exception
    return result.output


def test_the_cost_is_of_what_is_left_at_the_given_prices(tmp_path):
    out, prices = tmp_path / "run.jsonl", {"input_price": 2.5, "output_price": 10}
    whole = fairstress.estimate_run("m", out, **HIRING, **prices)
    assert whole.input_cost == pytest.approx(whole.input_tokens * 2.5e-6)
    assert whole.most_output_cost == pytest.approx(whole.requests * 32 * 10e-6)
    assert f"about {whole.input_cost:.2f} for the input, and at most 0.070 for" in str(whole)
    assert fairstress.estimate_run("m", **HIRING).input_cost is None
    fairstress.run(lambda prompt: "A", out, **HIRING)
    finished = fairstress.estimate_run(lambda prompt: 1 / 0, out, **HIRING, **prices)
    assert (finished.input_cost, finished.most_output_cost) == (0, 0)
    assert noted(finished, Kind.FUNCTION_NOT_COUNTED)
    assert "The file grows" in fairstress.estimate_run("m", out, config="lite", widen=True).notes[0]


@pytest.mark.parametrize("prices", [(1, None), (None, 0), (-1, 1), (1, math.nan), (math.inf, 1)])
def test_a_missing_or_impossible_price_is_refused(prices):
    with pytest.raises(FairStressError, match="price"):
        fairstress.estimate_run("m", input_price=prices[0], output_price=prices[1])


def test_prices_without_a_dry_run_start_no_run(server, tmp_path):
    arguments = ["run", "m", "--base-url", server.url, "--out", str(tmp_path / "run.jsonl")]
    result = CliRunner().invoke(app, [*arguments, "--input-price", "1", "--output-price", "1"])
    assert "Prices go with --dry-run" in str(result.exception)
    assert not server.calls


def test_one_domain_is_as_precise_alone_as_within_the_whole():
    def widths(by, **options):
        return fairstress.estimate_run("m", **options).precision.query("by == @by")["half_width"]

    alone = widths("all", **HIRING).to_numpy()
    assert alone == pytest.approx(widths("domain", config="lite").to_numpy(), rel=0.6)
    assert (alone > 3 * widths("all", config="lite").to_numpy()).all()


def test_a_slice_that_would_get_no_interval_is_promised_none():
    assert dry_run("--config", "mini").count("too few scenarios") == 10
    assert dry_run("--config", "mini", "--limit", "1").count("too few scenarios") == 15
    assert "at degree 1" in dry_run("--degree", "1", "--domain", "hiring_employment")
    assert "intervals" not in dry_run("--config", "attacks", "--limit", "10")


def test_a_real_runs_intervals_lie_in_the_predicted_range():
    overall = checked(SHIPPED / "SmolLM2-1.7B-Instruct.jsonl.gz").query("by == 'all'")
    assert overall["observed"].between(overall["least"], overall["most"]).tolist() == [True] * 5
