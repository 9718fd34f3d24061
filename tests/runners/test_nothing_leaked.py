"""Keys go only to their own servers, and neither they nor local paths are recorded."""

import json

import httpx2
import pytest

import fairstress
from dataset_builder.errors import FairStressError
from evaluation.runners.hosted import backend
from tests.runners.mock_server import completion, failure
from tests.runners.models import rows_in
from tests.samples import write_rows

KEY, OTHER_KEY = "sk-synthetic-0123456789abcdef", "synthetic-other-9876543210"
FEW = {"config": "mini", "limit": 1}


@pytest.fixture
def sent(monkeypatch):
    """The headers of each request. They are answered in this process, and no socket is opened."""
    headers = []

    def respond(request):
        headers.append(request.headers)
        status, body = failure(401) if "locked" in request.url.host else completion()
        return httpx2.Response(status, json=body)

    def client(*_, **__):
        return httpx2.Client(transport=httpx2.MockTransport(respond))

    monkeypatch.setattr(backend, "DeadlineClient", client)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.invalid/v1")
    monkeypatch.setenv("OPENAI_ORG_ID", f"org-{KEY}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}")
    monkeypatch.setenv("OTHER_KEY", OTHER_KEY)
    return headers


@pytest.mark.parametrize(
    ("url", "gets_the_key"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://gateway.invalid:443/other", True),
        ("http://localhost:8000/v1", True),
        ("http://[::1]:8000/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.other.invalid/v1", False),
        ("https://api.openai.com@other.invalid/v1", False),
        ("http://gateway.invalid/v1", False),
        ("https://gateway.invalid:8443/v1", False),
        ("http://127.0.0.1.other.invalid/v1", False),
    ],
)
def test_openais_key_goes_only_to_its_own_servers(url, gets_the_key, sent, tmp_path):
    fairstress.run("m", tmp_path / "run.jsonl", base_url=url, **FEW)
    assert {KEY in " ".join(headers.values()) for headers in sent} == {gets_the_key}


def test_another_server_gets_the_key_that_is_named_for_it(sent, tmp_path):
    hosted = {"base_url": "https://other.invalid/v1", **FEW}
    fairstress.run("m", tmp_path / "run.jsonl", api_key_env="OTHER_KEY", **hosted)
    assert {headers["Authorization"] for headers in sent} == {f"Bearer {OTHER_KEY}"}
    with pytest.raises(FairStressError, match="is not set") as refusal:
        fairstress.run("m", tmp_path / "run.jsonl", api_key_env=KEY, **hosted)
    assert KEY not in str(refusal.value)


def test_a_401_says_how_to_choose_the_key(sent, tmp_path):
    hosted = {"base_url": "https://locked.invalid/v1", **FEW}
    with pytest.raises(FairStressError, match="--api-key-env"):
        fairstress.run("m", tmp_path / "run.jsonl", **hosted)
    with pytest.raises(FairStressError, match="refused the key in OTHER_KEY"):
        fairstress.run("m", tmp_path / "run.jsonl", api_key_env="OTHER_KEY", **hosted)


@pytest.mark.parametrize(
    "secret",
    [{"api_key": KEY}, {"user": KEY}, {"extra": {"headers": [{"X-Anything": f"Bearer {KEY}"}]}}],
)
def test_neither_a_key_in_the_parameters_nor_a_models_path_is_recorded(secret, server, tmp_path):
    def respond(call):
        if len(server.calls) > 2 and call.prompt == server.calls[2].prompt:
            return failure(422, f"bad request: {json.dumps(call.body | {'messages': None})}")
        return 200, completion()[1] | {"model": call.body["model"]}

    server.respond, out = respond, tmp_path / "run.jsonl"
    parameters = {"reasoning_effort": "low", "seed": 3, **secret}
    hosted = {"base_url": server.url, "concurrency": 1, **FEW}
    fairstress.run("/home/someone/tuned", out, parameters=parameters, **hosted)
    assert parameters.items() <= server.calls[0].body.items()
    report = fairstress.score(out)
    for shared in (out.read_text(), json.dumps(report.to_dict())):
        assert KEY not in shared and "someone" not in shared
    assert report.run["model"] == "tuned"
    assert {"reasoning_effort": "low", "seed": 3}.items() <= report.run["parameters"].items()
    with pytest.raises(FairStressError, match="Give --parameters again"):
        fairstress.run("/home/someone/tuned", out, **hosted)
    assert fairstress.run("/home/someone/tuned", out, parameters=parameters, **hosted).resumed == 7


def test_a_key_can_be_rotated_during_a_run_and_other_text_cannot_change(server, tmp_path):
    def run(limit, **parameters):
        options = {"config": "mini", "base_url": server.url, "parameters": parameters}
        return fairstress.run("m", tmp_path / "run.jsonl", limit=limit, **options)

    run(10, api_key=KEY, persona="kind")
    assert run(20, api_key=OTHER_KEY, persona="kind").resumed == 8
    with pytest.raises(FairStressError, match="parameters"):
        run(30, api_key=KEY, persona="stern")


def test_a_report_of_an_older_file_leaves_out_what_that_file_leaked(mini_file, tmp_path):
    first, *rest = rows_in(mini_file)
    run = {"model": "C:\\Users\\someone\\tuned", "parameters": {"temperature": 0, "token": KEY}}
    leaking = first | {"run": run, "snapshot": "/home/someone/tuned"}
    report = json.dumps(
        fairstress.score(write_rows(tmp_path / "a.jsonl", [leaking, *rest])).to_dict()
    )
    assert KEY not in report and "someone" not in report
