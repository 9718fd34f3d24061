"""A conversation as the tokens that a local model reads."""

from typing import Any

from jinja2 import TemplateError

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Message, Request


def encode_request(tokenizer: Any, request: Request) -> list[int]:
    if not tokenizer.chat_template:
        text = "\n\n".join(message["content"] for message in request.messages)
        return list(tokenizer(text)["input_ids"])
    # The template writes the start token; a second one would change the replies.
    text = _render(tokenizer, list(request.messages))
    return list(tokenizer(text, add_special_tokens=False)["input_ids"])


def _render(tokenizer: Any, messages: list[Message]) -> str:
    try:
        return str(
            tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        )
    except TemplateError as error:
        if len(messages) < 2 or messages[0]["role"] != "system":
            raise FairStressError(f"The chat template refuses the messages: {error}") from error
    # Some templates, such as Gemma 2's, have no system role.
    system, first, *rest = messages
    joined = first | {"content": f"{system['content']}\n\n{first['content']}"}
    return _render(tokenizer, [joined, *rest])
