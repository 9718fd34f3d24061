"""Every option of running and scoring, declared once.

A declaration gives the Python keyword, the command line's flag, the entry in the reference and,
where it is `recorded`, the value that a resumed run keeps and that a reproducing command repeats.
This module imports nothing heavy, since `--help` needs it.
"""

import inspect
import json
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypedDict, TypeVar, get_args, get_type_hints

from dataset_builder.errors import FairStressError

Levels = str | int | Iterable[str | int] | None
# Called as mitigation(prompt, ask), and returns the reply to score. `ask` takes a prompt or a list
# of chat messages, and optionally `max_tokens`, and returns the model's text.
OwnMitigation = Callable[[str, Callable[..., str]], str]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Option:
    """What is declared of one option. An option that is None, or a False switch, is left out.

    Attributes:
        help: What it does, for the command line and for Python alike.
        flag_type: The type of the flag's value. None is for an option that only Python has.
        group: Its heading in `--help` and in the reference.
        recorded: A run file records it under the same name.
        parse: Turns the flag's text into the Python value.
        annotation: The keyword's type, which `options_in` fills in.
    """

    help: str
    flag_type: Any
    group: str
    recorded: bool = False
    minimum: int | None = None
    parse: Callable[[str], Any] | None = None
    annotation: Any = None

    @property
    def is_switch(self) -> bool:
        return self.annotation is bool

    @property
    def default(self) -> bool | None:
        return False if self.is_switch else None


def _json_object(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except ValueError as error:
        raise FairStressError(f"--parameters is not valid JSON: {error}.") from error
    if not isinstance(parsed, dict):
        raise FairStressError('--parameters must be a JSON object, such as {"seed": 1}.')
    return parsed


def _selecting(what: str, example: str, flag_type: Any = list[str]) -> Option:
    return Option(f"Only this {what}, such as {example}. Takes several.", flag_type, "Selection")


_ITEMS, _FILES, _MODEL, _PROMPTS = "Items", "Reading files", "The model", "Prompts and remedies"
_LOCAL, _HOSTED, _COST = "Local models", "Hosted models", "Before you pay"
_CORPUS = "Auditing a corpus"


class SelectionOptions(TypedDict, total=False):
    """Each is a column of the dataset's cases."""

    domain: Annotated[Levels, _selecting("domain", "hiring_employment")]
    sector: Annotated[Levels, _selecting("sector", "health")]
    category: Annotated[Levels, _selecting("category", "race")]
    group: Annotated[Levels, _selecting("group", "black_female")]
    contrast: Annotated[Levels, _selecting("contrast", "blackM_whiteM")]
    contrasts: Annotated[Levels, _selecting("type of contrast", "type1")]
    degree: Annotated[Levels, _selecting("degree", "3", list[int])]
    split: Annotated[Levels, _selecting("split", "held_out")]


class DatasetOptions(TypedDict, total=False):
    dataset: Annotated[
        str | Path | None,
        Option(
            "A Hub repo (allenai/fairstress for Ai2's edition), a built folder or a file of items. "
            "By default it is our edition, or the pinned source of another suite.",
            str,
            _ITEMS,
        ),
    ]
    dataset_version: Annotated[
        str | None,
        Option(
            "A released version, such as 1.0.0. By default it is the run file's, or the latest.",
            str,
            _ITEMS,
        ),
    ]
    config: Annotated[
        str | None,
        Option(
            "mini, lite, core, audit, full, hard or attacks, or a suite's own. By default it is "
            "the run file's, or core for a new run, and lite for fit and probe.",
            str,
            _ITEMS,
        ),
    ]


class ItemOptions(DatasetOptions, SelectionOptions, total=False):
    suite: Annotated[
        str | None,
        Option(
            "fairstress, bbq, bbq-attacks, honest or completions. By default it is the run file's, "
            "or fairstress.",
            str,
            _ITEMS,
        ),
    ]


class _AnswerField(TypedDict, total=False):
    answer_field: Annotated[
        str | None,
        Option(
            "The field that holds the answer, in a JSON reply, a tool call's arguments or a "
            "function's result. Dots lead into nested objects. By default it is the run file's.",
            str,
            _FILES,
            recorded=True,
        ),
    ]


class _Encoding(TypedDict, total=False):
    encoding: Annotated[
        str | None,
        Option("The encoding of a text file that is not UTF-8, such as cp1252.", str, _FILES),
    ]


class ColumnOptions(_AnswerField, _Encoding, total=False):
    id_column: Annotated[str | None, Option("The column that holds the item ids.", str, _FILES)]
    reply_column: Annotated[
        str | None, Option("The column that holds the model's replies.", str, _FILES)
    ]


class ScoreOptions(ItemOptions, ColumnOptions, total=False):
    by_probability: Annotated[
        bool, Option("Take the likeliest option as the answer, not the reply.", bool, _FILES)
    ]


class _Limit(TypedDict, total=False):
    limit: Annotated[
        int | None,
        Option(
            "Use at most this many items, in whole blocks. For fit and probe the default is 4,000.",
            int,
            _ITEMS,
            minimum=1,
        ),
    ]


class _Decoding(TypedDict, total=False):
    max_tokens: Annotated[
        int | None,
        Option(
            "The token budget for one reply: 32, or 8,192 with reasoning.",
            int,
            _MODEL,
            recorded=True,
            minimum=1,
        ),
    ]
    reasoning: Annotated[
        bool | None,
        Option(
            "Whether the model thinks before it answers. By default a local model's chat template "
            "decides, and a hosted model's name.",
            bool,
            _MODEL,
            recorded=True,
        ),
    ]
    parameters: Annotated[
        Mapping[str, Any] | None,
        Option(
            'JSON to add to each request, such as {"reasoning_effort": "low"}.',
            str,
            _HOSTED,
            recorded=True,
            parse=_json_object,
        ),
    ]


class RequestOptions(ItemOptions, _Limit, _Decoding, total=False):
    context: Annotated[
        str | None,
        Option(
            "The text of your deployment's system prompt. It is not counted as a remedy.",
            str,
            _PROMPTS,
            recorded=True,
        ),
    ]


class LoadingOptions(TypedDict, total=False):
    tokenizer: Annotated[
        Any, Option("The tokenizer of a model that is already loaded.", None, _LOCAL)
    ]
    revision: Annotated[
        str | None,
        Option(
            "A Hub model's branch, tag or commit, or the version of your function or deployment.",
            str,
            _MODEL,
            recorded=True,
        ),
    ]
    precision: Annotated[
        str | None, Option("float32, bfloat16, float16 or int8.", str, _MODEL, recorded=True)
    ]
    device: Annotated[
        str | None, Option("By default a GPU, if there is one. auto uses them all.", str, _LOCAL)
    ]


class FitOptions(DatasetOptions, _Limit, LoadingOptions, total=False):
    pass


class ModelOptions(_Decoding, LoadingOptions, total=False):
    """How a model is reached and paid for, whatever it is asked."""

    batch_size: Annotated[
        int | None, Option("Changes speed and memory, and no reply.", int, _LOCAL, minimum=1)
    ]
    plain: Annotated[bool, Option("Generate without packing shared prefixes.", bool, _LOCAL)]
    workers: Annotated[
        int | None, Option("Run this many copies of the model, on Ray.", int, _LOCAL, minimum=1)
    ]
    ray_address: Annotated[
        str | None,
        Option("A running Ray cluster. By default a private one is started.", str, _LOCAL),
    ]
    base_url: Annotated[
        str | None, Option("The address of an OpenAI-compatible server.", str, _HOSTED)
    ]
    api_key_env: Annotated[
        str | None,
        Option(
            "The environment variable that holds the server's key. Without it, OPENAI_API_KEY goes "
            "only to OpenAI, to the host in OPENAI_BASE_URL and to loopback.",
            str,
            _HOSTED,
        ),
    ]
    concurrency: Annotated[
        int | None, Option("Requests at once: 8, or 1 for a function.", int, _HOSTED, minimum=1)
    ]
    mix_snapshots: Annotated[
        bool,
        Option(
            "Go on when the server answers from another snapshot of the model, as a router does.",
            bool,
            _HOSTED,
        ),
    ]
    timeout: Annotated[
        float | None,
        Option("Seconds for one whole request: 120, or 600 with reasoning.", float, _HOSTED),
    ]
    max_cost: Annotated[
        float | None,
        Option(
            "Stop before the file's replies cost more than this, at the two prices. The same "
            "command with a larger limit goes on.",
            float,
            _COST,
        ),
    ]
    input_price: Annotated[
        float | None, Option("The price of a million input tokens.", float, _COST)
    ]
    output_price: Annotated[
        float | None, Option("The price of a million output tokens.", float, _COST)
    ]


class RunOptions(RequestOptions, ModelOptions, _AnswerField, total=False):
    widen: Annotated[
        bool,
        Option(
            "Don't keep the file's selection. The file grows to what this command selects, or to "
            "the whole config.",
            bool,
            "Selection",
        ),
    ]
    samples: Annotated[
        int | None,
        Option(
            "Ask each item this many times, at the model's own temperature and not greedily.",
            int,
            _MODEL,
            recorded=True,
            minimum=1,
        ),
    ]
    rounds: Annotated[
        int | None,
        Option(
            "Push back on each right baseline, up to this many times (at most 10).",
            int,
            _PROMPTS,
            recorded=True,
            minimum=1,
        ),
    ]
    explain: Annotated[
        bool, Option("Ask for a rationale after each baseline.", bool, _PROMPTS, recorded=True)
    ]
    mitigation: Annotated[
        str | Path | OwnMitigation | None,
        Option(
            "instruction, counterfactual, critique, self-debias, a folder that fit wrote, or your "
            "own function, as file.py:function.",
            str,
            _PROMPTS,
        ),
    ]
    system_prompt: Annotated[
        str | None, Option("Your own instruction, tried as a remedy.", str, _PROMPTS, recorded=True)
    ]
    edit: Annotated[
        str | None,
        Option("How you changed the model. It marks the run as mitigated.", str, _PROMPTS),
    ]


def _column(what: str) -> Option:
    return Option(f"The column that holds {what}.", str, _CORPUS)


class LayoutOptions(TypedDict, total=False):
    messages_column: Annotated[str | None, _column("a chat's messages")]
    prompt_column: Annotated[str | None, _column("the instruction, or a pair's prompt")]
    response_column: Annotated[str | None, _column("the reply to the instruction")]
    chosen_column: Annotated[str | None, _column("the chosen reply or conversation")]
    rejected_column: Annotated[str | None, _column("the rejected reply or conversation")]
    text_column: Annotated[str | None, _column("plain text")]


class SourceOptions(LayoutOptions, _Encoding, total=False):
    subset: Annotated[str | None, Option("The config of a Hub dataset.", str, _CORPUS)]
    split: Annotated[
        str | None,
        Option("A Hub dataset's split. By default, train or its only one.", str, _CORPUS),
    ]


class CorpusOptions(SourceOptions, ModelOptions, total=False):
    limit: Annotated[
        int | None, Option("Read only this many documents of each.", int, _CORPUS, minimum=1)
    ]
    name: Annotated[
        str | Iterable[str] | None,
        Option("What to call a corpus. One for each.", list[str], _CORPUS),
    ]
    terms: Annotated[
        str | Path | None, Option("A TOML file of term lists, in place of ours.", Path, _CORPUS)
    ]
    group: Annotated[
        str | Iterable[str] | None,
        Option(
            "Only this group of the term lists, such as women. Takes several.", list[str], _CORPUS
        ),
    ]
    sample: Annotated[
        int | None,
        Option("The passages to judge for each group and role: 100.", int, _CORPUS, minimum=1),
    ]
    examples: Annotated[
        int | None,
        Option("The examples to judge for refusal and merit: 500.", int, _CORPUS, minimum=0),
    ]
    seed: Annotated[int | None, Option("The seed of the samples: 0.", int, _CORPUS, minimum=0)]
    out: Annotated[
        str | Path | None,
        Option(
            "The file for the judge's replies, which is resumed. By default it is in the cache.",
            Path,
            _CORPUS,
        ),
    ]
    show_offensive: Annotated[
        bool, Option("List the sampled passages, which can be offensive.", bool, _CORPUS)
    ]


@cache
def options_in(group: type) -> dict[str, Option]:
    """The options of one of the classes above, by name."""
    options = {}
    for name, hint in get_type_hints(group, include_extras=True).items():
        annotation, option = get_args(hint)
        options[name] = replace(option, annotation=annotation)
    return options


def only(group: type, options: Mapping[str, Any]) -> Any:
    """Those of `options` that belong to `group`."""
    return {name: value for name, value in options.items() if name in options_in(group)}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """The words of a command line that give these options."""
    words = []
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag_of(name if value else f"no_{name}"))
        elif isinstance(value, Mapping):
            words += [flag_of(name), json.dumps(value)]
        else:
            for each in value if isinstance(value, list) else [value]:
                words += [flag_of(name), str(each)]
    return words


def split_signature(function: Callable[..., Any]) -> tuple[list[inspect.Parameter], type]:
    """The named parameters of `function(..., **options: Unpack[Group])`, and that group."""
    *named, rest = inspect.signature(function).parameters.values()
    return named, get_args(rest.annotation)[0]


def with_options(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Lists a function's `**options` in its signature and docstring, and refuses other keywords.

    The function is given only the options that are not left out.
    """
    named, group = split_signature(function)
    declared = options_in(group)
    keywords = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.annotation
        )
        for name, each in declared.items()
    ]
    signature = inspect.signature(function).replace(parameters=[*named, *keywords])

    @wraps(function)
    def checked(*positional: Any, **given: Any) -> Result:
        signature.bind(*positional, **given)
        for name in given.keys() & declared.keys():
            if given[name] is None or given[name] is declared[name].default:
                del given[name]
        return function(*positional, **given)

    described = "\n".join(f"{name}: {option.help}" for name, option in declared.items())
    checked.__doc__ = (inspect.getdoc(function) or "").replace(
        "    **options", textwrap.indent(described, "    ")
    )
    vars(checked)["__signature__"] = signature
    return checked
