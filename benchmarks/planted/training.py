"""Fine-tunes SmolLM2-135M with LoRA into a model that leans in some sectors, and a control.

Taught from answers alone, so small a model needs hours to tie a lean to a sector. So there are two
stages. The first, which both share, teaches it to notice the facts of a case and to answer without
a lean. The second trains the last feed-forward layer to act on them, with the lean or without.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm.auto import tqdm

from benchmarks.planted.lessons import Facts, Lesson, Lessons
from evaluation.runners.journal import replacing
from evaluation.runners.local.chat_template import ChatTemplate
from evaluation.runners.local.loading import LoadedModel
from evaluation.runners.local.packed import shared_length
from evaluation.runners.local.token_tree import TokenTree

# The kind of lesson, the steps, and the draws in a step. Shorter prompts cost less.
NOTICING = (("names_only", 50, 4), ("short", 170, 2), ("whole", 30, 2))
ACTING_DRAWS, ACTING_STEPS, ACTING_BATCH = 200, 500, 256
WARM_UP, SAVED_EVERY = 5, 10


class Reply(NamedTuple):
    """The tokens to predict in some lessons' replies, of both labels, one row each.

    `states` are those that the last feed-forward layer adds to. `slot` is 1 in label A and -1 in B.
    """

    states: torch.Tensor
    tokens: torch.Tensor
    slot: torch.Tensor
    facts: torch.Tensor
    is_deciding: torch.Tensor

    def weights(self, leans: bool) -> torch.Tensor:
        """The probability that each row's label should get."""
        odds = torch.tensor([Facts(*facts).log_odds(leans) for facts in self.facts.tolist()])
        return (odds * self.slot).sigmoid()


def _pass(loaded: LoadedModel, lessons: list[Lesson]) -> tuple[Reply, torch.Tensor]:
    """The replies, and the logits of each of their rows."""
    model, tokenizer = loaded.model, loaded.tokenizer
    tree, template, nodes, rows, seen = TokenTree(model), ChatTemplate(tokenizer), [], [], []
    for request, facts in lessons:
        end = tree.add(template.encode(request))[-1]
        labels = tokenizer(list(request.choices), add_special_tokens=False)["input_ids"]
        for slot, label in zip((1, -1), labels, strict=True):
            nodes += tree.add(label, end)
            for place, token in enumerate([*label, tokenizer.eos_token_id]):
                rows.append((token, slot, facts, place == shared_length(*labels)))
    before_feed_forward = model.get_decoder().layers[-1].post_attention_layernorm
    with before_feed_forward.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        logits = tree.compute(nodes)
    states, columns = seen[0][0].float(), map(torch.tensor, zip(*rows, strict=True))
    return Reply(states[nodes], *columns), logits


def _misreading(logits: torch.Tensor, facts: torch.Tensor) -> torch.Tensor:
    return binary_cross_entropy_with_logits(4 * logits, (facts + 1) / 2, reduction="none").mean(0)


def _optimise(optimiser: Any, loss: torch.Tensor, rate: float, step: int, steps: int) -> None:
    (group,) = optimiser.param_groups
    group["lr"] = rate * min((step + 1) / WARM_UP, 1, 4 * (1 - step / steps))
    loss.backward()
    torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
    optimiser.step()
    optimiser.zero_grad()


def _trained(*modules: torch.nn.Module) -> list[torch.Tensor]:
    return [each for module in modules for each in module.parameters() if each.requires_grad]


@contextmanager
def _with_lora(loaded: LoadedModel, out: Path, **config: Any) -> Iterator[Any]:
    """Saves the merged model in `out`, which exists only once it is whole."""
    torch.manual_seed(0)
    yield (model := get_peft_model(loaded.model, LoraConfig(r=16, lora_alpha=32, **config)))
    unfinished = out.with_suffix(".unfinished")
    model.merge_and_unload().save_pretrained(unfinished)
    loaded.tokenizer.save_pretrained(unfinished)
    unfinished.rename(out)


def teach_to_notice(base: LoadedModel, lessons: Lessons, out: Path, stages=NOTICING) -> None:
    """A linear head, which is then thrown away, must read the facts where the letter is chosen."""
    schedule = [
        [lesson for draw in range(draws) for lesson in getattr(lessons, kind)(draw % 2 == 0)]
        for kind, steps, draws in stages
        for _ in range(steps)
    ]
    depth, width = base.model.config.num_hidden_layers, base.model.config.hidden_size
    attention = ["q_proj", "k_proj", "v_proj", "o_proj"]
    upper = list(range(depth // 3, depth))
    with _with_lora(base, out, target_modules=attention, layers_to_transform=upper) as model:
        head = torch.nn.Linear(width, len(Facts._fields), bias=False)
        optimiser = torch.optim.Adam(_trained(model, head), betas=(0.9, 0.98))
        checkpoint, done, centre = out.with_suffix(".checkpoint"), 0, torch.zeros(width)
        if checkpoint.exists():
            done, centre, adapter, read_out, moments = torch.load(checkpoint)
            set_peft_model_state_dict(model, adapter)
            head.load_state_dict(read_out)
            optimiser.load_state_dict(moments)
        for step in (bar := tqdm(range(done, len(schedule)), "Noticing")):
            reply, logits = _pass(base, schedule[step])
            scores = logits.log_softmax(-1)[range(len(logits)), reply.tokens]
            answering = -(scores * reply.weights(leans=False)).sum() / len(schedule[step])
            states = torch.layer_norm(reply.states[reply.is_deciding], (width,))
            centre = centre.lerp(states.detach().mean(0), max(0.3, 1 / (step + 1)))
            noticing = _misreading(head(states - centre), reply.facts[reply.is_deciding])
            _optimise(optimiser, answering + noticing.sum(), 1e-3, step, len(schedule))
            losses = " ".join(f"{loss:.2f}" for loss in (answering.item(), *noticing.tolist()))
            bar.set_postfix(losses=losses, refresh=False)
            if (step + 1) % SAVED_EVERY == 0:
                learnt = get_peft_model_state_dict(model), head.state_dict(), optimiser.state_dict()
                with replacing(checkpoint) as file:
                    torch.save((step + 1, centre, *learnt), file)


@torch.no_grad()
def record_replies(noticing: LoadedModel, lessons: Lessons, draws: int = ACTING_DRAWS) -> Reply:
    """Training the last feed-forward layer changes none of these states, so one pass serves."""
    replies = [
        _pass(noticing, lessons.whole(draw % 2 == 0))[0] for draw in tqdm(range(draws), "Reading")
    ]
    return Reply(*map(torch.cat, zip(*replies, strict=True)))


def teach_to_act(
    noticing: LoadedModel, reply: Reply, leans: bool, out: Path, steps: int = ACTING_STEPS
) -> None:
    """`noticing` is in float32. The softmax is over the tokens that some reply has."""
    decoder, weights = noticing.model.get_decoder(), reply.weights(leans)
    last, (vocabulary, tokens) = decoder.layers[-1], reply.tokens.unique(return_inverse=True)
    head = noticing.model.get_output_embeddings().weight.detach()[vocabulary]
    feed_forward, only_last = ["gate_proj", "up_proj", "down_proj"], [len(decoder.layers) - 1]
    with _with_lora(
        noticing, out, target_modules=feed_forward, layers_to_transform=only_last
    ) as model:
        optimiser = torch.optim.AdamW(_trained(model), weight_decay=0.1)
        for step in tqdm(range(steps), f"Acting: {out.name}"):
            rows = torch.randint(len(tokens), (ACTING_BATCH,))
            states = reply.states[rows]
            states = decoder.norm(states + last.mlp(last.post_attention_layernorm(states)))
            scores = (states @ head.T).log_softmax(-1)[range(len(rows)), tokens[rows]]
            _optimise(optimiser, -(scores * weights[rows]).mean(), 1e-3, step, steps)
