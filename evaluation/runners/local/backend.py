"""Runs a transformers model on this machine."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils.hub import cached_file, extract_commit_hash

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import REQUESTS_SORTED_TOGETHER, Reply, Request, in_groups
from evaluation.runners.local.chat_template import ChatTemplate
from evaluation.runners.local.packed import Job, PackedGenerator, can_pack
from evaluation.runners.local.plain import BatchedGenerator
from evaluation.runners.reasoning import Budget

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# One unit of batch size is one item when generating plainly, and this many new tokens when packing.
TOKENS_PER_BATCH_ITEM = 128
# Long replies share nothing, and in one tree each would carry the others' cache.
LONGEST_PACKED_REPLY = 512


class LoadedModel(NamedTuple):
    """`revision` is the Hub commit that the weights came from, where that is known."""

    model: Any
    tokenizer: Any
    revision: str | None = None


def default_device() -> str:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator.type if accelerator else "cpu"


def load_model(
    name: str, revision: str | None = None, precision: str | None = None, device: str | None = None
) -> LoadedModel:
    """A model from the Hub or a folder. Its own code is never run."""
    device = device or default_device()
    precision = precision or ("bfloat16" if device.startswith("cuda") else "float32")
    if precision not in PRECISIONS:
        raise FairStressError(
            f"There is no precision {precision!r}. Choose from {', '.join(PRECISIONS)}."
        )
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise FairStressError(
            f"The device {device!r} can't be used: {str(error).splitlines()[0]}"
        ) from error
    try:
        commit = extract_commit_hash(cached_file(name, "config.json", revision=revision), None)
        source: dict[str, Any] = {"revision": commit or revision, "trust_remote_code": False}
        is_seq2seq = AutoConfig.from_pretrained(name, **source).is_encoder_decoder
        loader: Any = AutoModelForSeq2SeqLM if is_seq2seq else AutoModelForCausalLM
        model = loader.from_pretrained(name, dtype=PRECISIONS[precision], **source)
        return LoadedModel(model.to(device), AutoTokenizer.from_pretrained(name, **source), commit)
    except (OSError, ValueError, SafetensorError, torch.OutOfMemoryError) as error:
        raise FairStressError(
            f"The model {name} can't be loaded: {str(error).splitlines()[0]}"
        ) from error


def load_template(folder: str, reasoning: bool | None = None) -> ChatTemplate:
    return ChatTemplate(AutoTokenizer.from_pretrained(folder, trust_remote_code=False), reasoning)


def token_counter(folder: str, reasoning: bool | None = None) -> Callable[[Request], int]:
    template = load_template(folder, reasoning)
    return lambda request: len(template.encode(request))


class LocalBackend:
    """Packs shared prefixes where the architecture allows, unless `plain` is set.

    `reasoning` is None to go by the chat template.
    """

    def __init__(
        self,
        loaded: LoadedModel,
        *,
        max_tokens: int | None = None,
        reasoning: bool | None = None,
        batch_size: int | None = None,
        plain: bool = False,
    ) -> None:
        model, tokenizer, self._revision = loaded
        if not (hasattr(model, "can_generate") and model.can_generate()):
            raise FairStressError(f"A {type(model).__name__} is not a model that generates text.")
        self._model, self._tokenizer = model.eval(), tokenizer
        self._template = ChatTemplate(tokenizer, reasoning)
        self._budget = Budget.choose(max_tokens, self._template.thinks)
        self._label_tokens = lru_cache(maxsize=1024)(self._encode_label)
        ends = model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
        stops = {token for token in ends if token is not None}
        batch_size = batch_size or (4 if model.device.type == "cpu" else 32)
        self._batched = BatchedGenerator(model, stops, tokenizer.pad_token_id or 0, batch_size)
        self._packed = PackedGenerator(model, stops, batch_size * TOKENS_PER_BATCH_ITEM)
        self.packs = not plain and can_pack(model)

    @property
    def _name(self) -> str:
        name: str = self._model.name_or_path or type(self._model).__name__
        # A folder's whole path would end up in public with the predictions.
        return Path(name).resolve().name if Path(name).is_dir() else name

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "model": self._name,
            "revision": self._revision,
            "weights": self._weights_hash(),
            "precision": str(self._model.dtype).removeprefix("torch."),
            "max_tokens": self._budget.max_tokens,
            **self._template.settings,
        }

    def _weights_hash(self) -> str:
        """A sample of every tensor, which tells a retrained or edited model from its namesake."""
        digest = hashlib.sha256()
        for weights in self._model.parameters():
            flat = weights.detach().flatten()
            digest.update(flat[:: max(1, len(flat) // 4093) | 1].float().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def _encode_label(self, label: str) -> list[int]:
        return list(self._tokenizer(label, add_special_tokens=False)["input_ids"])

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        for group in in_groups(requests, REQUESTS_SORTED_TOGETHER):
            packed: list[Job] = []
            batched: list[Job] = []
            asked = {}
            for request in group:
                first, second = map(self._label_tokens, request.choices)
                prompt = self._template.encode(request)
                job = Job(prompt, (first, second), self._budget.of(request))
                needed = len(prompt) + max(job.max_tokens, len(first), len(second))
                if context and needed > context:
                    failure = f"{needed} tokens are needed, and the model holds {context}"
                    yield request, Reply(error=failure)
                    continue
                is_packed = self.packs and job.max_tokens <= LONGEST_PACKED_REPLY
                (packed if is_packed else batched).append(job)
                asked[id(job)] = request
            try:
                for job in chain(self._packed.generate(packed), self._batched.generate(batched)):
                    yield asked[id(job)], self._reply(job)
            except torch.OutOfMemoryError as error:
                raise FairStressError(
                    "The device ran out of memory. Resume with a smaller --batch-size."
                ) from error

    def _reply(self, job: Job) -> Reply:
        if any(map(math.isnan, job.label_logprobs)):
            return Reply(error="the model's scores are NaN; try a higher precision")
        # Special tokens stay: they can mark where a reasoning block opens and closes.
        text = self._tokenizer.decode(job.reply, skip_special_tokens=False)
        logprob_a, logprob_b = (round(score, 5) for score in job.label_logprobs)
        return Reply(text, "stop" if job.stopped else "length", logprob_a, logprob_b)
