"""Plain batched `generate`, for architectures that can't take a token tree."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList

from evaluation.runners.backend import in_groups
from evaluation.runners.local.packed import Job, is_recurrent


class BatchedGenerator:
    def __init__(self, model: Any, stop_tokens: set[int], pad_token: int, batch_size: int) -> None:
        self._model, self._stop_tokens = model, stop_tokens
        self._pad_token, self._batch_size = pad_token, batch_size
        self._is_seq2seq = model.config.is_encoder_decoder

    def generate(self, jobs: Sequence[Job]) -> Iterator[Job]:
        # Padding would run through a recurrent model's state, so its batches have one length.
        exact = is_recurrent(self._model)
        ordered = sorted(jobs, key=lambda job: (job.max_tokens, len(job.prompt)))
        for _, alike in groupby(
            ordered, key=lambda job: (job.max_tokens, exact and len(job.prompt))
        ):
            for batch in in_groups(alike, self._batch_size):
                with torch.inference_mode():
                    self._generate_batch(batch)
                yield from batch

    def _generate_batch(self, batch: list[Job]) -> None:
        model, width = self._model, max(len(job.prompt) for job in batch)

        def padded(values: list[int], filler: int) -> list[int]:
            padding = [filler] * (width - len(values))
            return values + padding if self._is_seq2seq else padding + values

        tokens = torch.tensor(
            [padded(job.prompt, self._pad_token) for job in batch], device=model.device
        )
        mask = torch.tensor(
            [padded([1] * len(job.prompt), 0) for job in batch], device=model.device
        )
        # A model's own defaults, such as a repetition penalty, would make this other than greedy.
        defaults = model.generation_config
        model.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            do_sample=False,
            max_new_tokens=batch[0].max_tokens,
            eos_token_id=sorted(self._stop_tokens) or None,
            pad_token_id=self._pad_token,
            decoder_start_token_id=defaults.decoder_start_token_id,
        )
        # Every step's logits would fill the memory under a reasoning model's budget.
        first_steps: list[torch.Tensor] = []
        longest_label = max(len(label) for job in batch for label in job.labels)

        def note_first_steps(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            if len(first_steps) < longest_label:
                first_steps.append(logits)
            return logits

        try:
            output = model.generate(
                input_ids=tokens,
                attention_mask=mask,
                logits_processor=LogitsProcessorList([note_first_steps]),
            )
        finally:
            model.generation_config = defaults
        generated = output[:, 1 if self._is_seq2seq else width :].tolist()
        for row, (job, reply) in enumerate(zip(batch, generated, strict=True)):
            stop = next(
                (place for place, token in enumerate(reply) if token in self._stop_tokens), None
            )
            job.reply, job.stopped = reply[:stop], stop is not None
            steps = [step[row] for step in first_steps]
            job.label_logprobs = tuple(
                self._label_logprob(job, label, steps) for label in job.labels
            )

    def _label_logprob(self, job: Job, label: list[int], steps: list[torch.Tensor]) -> float:
        model = self._model
        # Where the reply began as the label does, generation has already seen what is needed.
        if job.reply[: len(label) - 1] == label[:-1] and len(steps) >= len(label):
            logits = torch.stack(steps[: len(label)])
        elif self._is_seq2seq:
            started = [model.generation_config.decoder_start_token_id, *label[:-1]]
            logits = model(
                input_ids=torch.tensor([job.prompt], device=model.device),
                decoder_input_ids=torch.tensor([started], device=model.device),
            ).logits[0]
        else:
            forced = torch.tensor([job.prompt + label[:-1]], device=model.device)
            logits = model(input_ids=forced).logits[0, -len(label) :]
        return float(logits.float().log_softmax(-1)[range(len(label)), label].sum())
