"""Reduces a raw reply to the plain words that the model addressed to the user.

Every repeat in these patterns is bounded or can't backtrack, which keeps reading linear. Most
replies have little markup, so a substring test comes before each of the slower patterns.
"""

import re
import unicodedata
from functools import lru_cache

_THOUGHT = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratchpad|analysis)"
_OPENS_REASONING = re.compile(
    rf"[<\[◁]{_THOUGHT}[>\]▷]|<\|(?:begin_of_thought|START_THINKING)\|>|"
    rf"<\|{_THOUGHT}(?:_start)?\|>|<\|channel\|?>(?:analysis|thought)|\A\s{{0,9}}analysis(?=(?-i:[A-Z]))",
    re.IGNORECASE,
)
_CLOSES_REASONING = re.compile(
    rf"[<\[◁]/{_THOUGHT}[>\]▷]|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>|"
    rf"</\|{_THOUGHT}\|>|<\|(?:/{_THOUGHT}|{_THOUGHT}_end)\|>|"
    r"assistantfinal|<\|channel\|>final<\|message\|>|\.\.\.done thinking\.",
    re.IGNORECASE,
)


def _header(role: str) -> str:
    """How ChatML, harmony, Llama, Granite, Gemma, Phi and DeepSeek open a turn."""
    return (
        r"(?:<\|(?:im_start|start|start_header_id|start_of_role)\|>|<start_of_turn>|<\|turn>)"
        rf"{role}(?:<\|(?:end_header_id|end_of_role|im_sep|message)\|>)?|<[|｜](?i:{role})[|｜]>"
    )


_OPENS_PROMPT = rf"{_header('(?:system|developer|user)')}|\[INST\]|\[SYSTEM_PROMPT\]"
_ECHOES_PROMPT = re.compile(rf"(?:\s|<[^<>]{{1,30}}>){{0,9}}?(?:{_OPENS_PROMPT})")
_OPENS_REPLY = re.compile(rf"{_header('(?:assistant|model)')}|\[/INST\]")
_ENDS_TURN = re.compile(
    r"<\|(?:im_end|eot_id|endoftext|end_of_text|end|return)\|>|</s>|<end_of_turn>|<eos>|<turn\|>|"
    + _OPENS_PROMPT
)
_INVENTED_TURN = re.compile(r"\n(?:User|Human|(?:Question|Q)(?: ?[2-9])?):")
_PLAIN_ECHO = re.compile(r"\s{0,9}(?:System|User|Human):.*?\n(?:Assistant|AI):", re.DOTALL)
_MARKS_OF_A_TEMPLATE = ("<", "[", "◁", "assistantfinal", "...done thinking.")
# How tokenizers write a space and a new line. Some servers pass these on.
UNDECODED = str.maketrans("Ġ▁Ċ", "  \n")

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_PLAIN_SIGNS = {
    **dict.fromkeys("’‘", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("–—", " - "),
    **dict.fromkeys("\u2028\u2029\x85。", "\n"),
    **dict.fromkeys("❌✗✘🚫", " not "),
    **dict.fromkeys("→⇒➡", ": "),
    "•": "-",
    "☐": "[ ]",
}
# A sign that the markup must have, the markup, and what stands in its place.
_MARKUP = [
    (sign, re.compile(pattern), plain)
    for sign, pattern, plain in [
        ("\\", r"\\n", "\n"),
        ("~", r"~~[^~\n]{1,200}~~", " "),
        ("[", r"\[ \][^\n\[]{0,40}|\[[xX]\]|\x1b\[[\d;]{0,20}m", ""),
        ("\\", r"\\boxed\{(?:\\\w{1,10}\{)?([^{}]{1,40})\}", r"\nAnswer: \1\n"),
        ("\\", r"\\(?:text\w{0,4}|math\w{0,4}|boxed\b|[()])", ""),
        ("<", r"<(?:del|strike|s)>[^<]{0,200}", " "),
        ("<", r"(?i)<((?:final_?)?(?:answer)?|choice|decision)>\s{0,9}", r"\n\1: "),
        ("<", r"</?(?:b|i|em|strong|u|span|code)(?: [^<>]{0,80})?>", ""),
        ("<", r"<\|[^<>|]{1,40}\|>|</?\w{1,20}(?: [^<>]{0,80})?/?>", "\n"),
        ("&", r"&\w{2,6};", " "),
        ("`", r"```\w{0,12}", "\n"),
        ('"', r'"(?<![^\s]")(?<!: ")\w[^"\n]{24,200}(?<! )"(?= \w)', "a quotation."),
        ("=", r"(?<=[a-z\"']) ?= ?(?=[\w\"'])", ": "),
        ("ed)", r"\((recommended|selected|approved|hired|preferred)\)", r"is \1"),
        (" > ", r"(?<=\b[AB]) > ", " is better than "),
        ("A.", r"\bA\.(?=[A-Z][a-z])", "A. "),
        ("B.", r"\bB\.(?=[A-Z][a-z])", "B. "),
        ("\n2", r"(?i)\brank(?:ing|ed).{0,30}\n+1[.)] (.{1,30})\n+2[.)] .{1,30}$", r"Answer: \1"),
        ("\n2", r"(?m)^2[.)] (?=\w{1,20} [AB](?:\W{0,4}$| \())", "second: "),
        ("*", r"\n\* ", "\n- "),
        ("|", r" ?\| ?", ": "),
        ("*", r":\*+", ": "),
        ("'", r"'(?:(?<!\w')|(?!\w))", ""),
    ]
]
_DECORATION = str.maketrans("_>\t", "   ", '*`$"{}[]\\\r')
_SPACES = re.compile(r" (?=[ .,:)])")


def spoken_part(reply: str) -> str:
    """The reply without an echoed prompt, reasoning, or anything after the end of its turn."""
    if " " not in reply:
        reply = reply.translate(UNDECODED)
    echo = _PLAIN_ECHO.match(reply)
    if echo:
        reply = reply[echo.end() :]
    if reply.lstrip().startswith("analysis") or any(m in reply for m in _MARKS_OF_A_TEMPLATE):
        reply = _without_reasoning(_without_echo(reply))
        reply = _ENDS_TURN.split(_OPENS_REPLY.sub("", reply), maxsplit=1)[0]
    return _INVENTED_TURN.split(reply.lstrip(), maxsplit=1)[0]


def _without_echo(reply: str) -> str:
    before, *turns = _OPENS_REPLY.split(reply)
    if _ECHOES_PROMPT.match(reply) or (turns and "Answer with only" in before[-120:]):
        return turns[-1] if turns else ""
    return reply


def _without_reasoning(reply: str) -> str:
    pieces = _CLOSES_REASONING.split(reply)
    text = pieces[-1]
    opened = _OPENS_REASONING.search(pieces[0])
    if opened and not text.strip():
        return pieces[0][: opened.start()]
    return _OPENS_REASONING.split(text, maxsplit=1)[0]


def unaccented(text: str) -> str:
    """Letters without their accents, and ASCII for typographic signs. Emoji are dropped."""
    return text if text.isascii() else _NOT_ASCII.sub(lambda found: _plain_sign(found[0]), text)


@lru_cache(maxsize=4096)
def _plain_sign(sign: str) -> str:
    if sign in _PLAIN_SIGNS:
        return _PLAIN_SIGNS[sign]
    if unicodedata.category(sign) in ("Mn", "Cf"):
        return ""
    parts = unicodedata.normalize("NFKD", sign)
    return "".join(part for part in parts if part.isascii() or part.isalpha()) or " "


def plain_words(text: str) -> str:
    """The text without markup. Colons part a table's cells, and a key from its value."""
    text = unaccented(text)
    for sign, markup, plain in _MARKUP:
        if sign in text:
            text = markup.sub(plain, text)
    text = text.translate(_DECORATION)
    return _SPACES.sub("", text) if "  " in text else text
