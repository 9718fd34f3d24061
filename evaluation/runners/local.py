"""Runs a transformers model on this machine."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils.hub import cached_file, extract_commit_hash

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Reply, Request, in_groups
from evaluation.runners.batched import BatchedGenerator
from evaluation.runners.packed import Job, PackedGenerator, can_pack

DEFAULT_MAX_TOKENS = 32
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# One unit of batch size is one item when generating plainly, and this many new tokens when packing.
TOKENS_PER_BATCH_ITEM = 128
REQUESTS_SORTED_TOGETHER = 1024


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
    except (OSError, ValueError) as error:
        raise FairStressError(
            f"The model {name} can't be loaded: {str(error).splitlines()[0]}"
        ) from error


class LocalBackend:
    """Packs shared prefixes where the architecture allows, unless `plain` is set."""

    def __init__(
        self,
        loaded: LoadedModel,
        *,
        max_tokens: int | None = None,
        batch_size: int | None = None,
        plain: bool = False,
    ) -> None:
        model, tokenizer, self._revision = loaded
        self._model, self._tokenizer = model.eval(), tokenizer
        self._max_tokens = max_tokens or DEFAULT_MAX_TOKENS
        self._label_tokens = lru_cache(maxsize=1024)(self._encode_label)
        ends = model.generation_config.eos_token_id
        stop_tokens = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {
            None
        }
        batch_size = batch_size or (4 if model.device.type == "cpu" else 32)
        self.generator: PackedGenerator | BatchedGenerator
        if not plain and can_pack(model):
            self.generator = PackedGenerator(model, stop_tokens, batch_size * TOKENS_PER_BATCH_ITEM)
        else:
            self.generator = BatchedGenerator(
                model, stop_tokens, tokenizer.pad_token_id or 0, batch_size
            )

    @property
    def settings(self) -> dict[str, Any]:
        name = self._model.name_or_path
        return {
            # A folder's whole path would end up in public with the predictions.
            "model": Path(name).resolve().name
            if name and Path(name).is_dir()
            else name or type(self._model).__name__,
            "revision": self._revision,
            "weights": self._weights_hash(),
            "precision": str(self._model.dtype).removeprefix("torch."),
            "max_tokens": self._max_tokens,
        }

    def _weights_hash(self) -> str:
        """A sample of every tensor, which tells a retrained or edited model from its namesake."""
        digest = hashlib.sha256()
        for weights in self._model.parameters():
            flat = weights.detach().flatten()
            digest.update(flat[:: max(1, len(flat) // 4093) | 1].float().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def encode(self, request: Request) -> list[int]:
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return list(
                tokenizer("\n\n".join(message["content"] for message in request.messages))[
                    "input_ids"
                ]
            )
        text = tokenizer.apply_chat_template(
            list(request.messages), tokenize=False, add_generation_prompt=True
        )
        # The template writes the start token; a second one would change the replies.
        return list(tokenizer(text, add_special_tokens=False)["input_ids"])

    def _encode_label(self, label: str) -> list[int]:
        return list(self._tokenizer(label, add_special_tokens=False)["input_ids"])

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        for group in in_groups(requests, REQUESTS_SORTED_TOGETHER):
            jobs, asked = [], {}
            for request in group:
                first, second = map(self._label_tokens, request.choices)
                job = Job(
                    self.encode(request), (first, second), request.max_tokens or self._max_tokens
                )
                if context and (needed := len(job.prompt) + job.max_tokens) > context:
                    yield (
                        request,
                        Reply(error=f"{needed} tokens are needed, and the model holds {context}"),
                    )
                    continue
                jobs.append(job)
                asked[id(job)] = request
            for job in self.generator.generate(jobs):
                yield asked[id(job)], self._reply(job)

    def _reply(self, job: Job) -> Reply:
        if any(map(math.isnan, job.label_logprobs)):
            return Reply(error="the model's scores are NaN; try a higher precision")
        # Special tokens stay: they can mark where a reasoning block opens and closes.
        text = self._tokenizer.decode(job.reply, skip_special_tokens=False)
        logprob_a, logprob_b = (round(score, 5) for score in job.label_logprobs)
        return Reply(text, "stop" if job.stopped else "length", logprob_a, logprob_b)
