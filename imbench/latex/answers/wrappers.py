"""Reading what a chat model puts round its answer: reasoning, control tokens, tags and JSON.

Angle brackets are mathematics too, as in `0<s>t` and `<|x|>`, so only known marks are removed.
"""

import json
import re
from typing import Any

from imbench.latex.answers.candidates import Marked, NoAnswerError
from imbench.latex.markup import MEANINGFUL_TAG

_THINK = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|reflection|scratchpad)"
REASONING_MARK = re.compile(
    rf"(?P<opening><{_THINK}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|start_thinking|think)\|>"
    r"|<\|channel\|>analysis<\|message\|>|<\|channel>thought"
    # Where the chat template wrote the opening mark, reasoning shows only by how it begins.
    r"|\A\s*(?:Thinking Process:|(?:Okay, |So,? )?the user (?:wants|is asking|asks|has|provided)))"
    rf"|</{_THINK}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking|/think)\|>"
    r"|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)


def without_reasoning(text: str) -> str:
    """Return what lies outside the reasoning, or raise `NoAnswerError` if that never ends."""
    kept: list[str] = []
    done, inside = 0, False
    for mark in REASONING_MARK.finditer(text):
        if not inside:
            # Some chat templates write the opening mark themselves, so only the closing one shows.
            kept = [*kept, text[done : mark.start()]] if mark["opening"] else []
        done, inside = mark.end(), bool(mark["opening"])
    if inside:
        raise NoAnswerError("unfinished")
    return text[done:] if text[done:].strip() else "".join(kept) or text[done:]


_BAR = "[|\uff5c]"
_TURN = re.compile(
    rf"<\|(?:im_)?start\|>assistant|<{_BAR}assistant{_BAR}>|<start_of_turn>model|\[/INST\]"
    r"|<\|start_header_id\|>assistant<\|end_header_id\|>",
    re.IGNORECASE,
)
# A decoder that skips special tokens leaves only the names of the roles.
_BARE_CHAT = re.compile(
    r"\s*(?:system|user|human|assistant|model)(?::\s|[ \t\r]*\n)", re.IGNORECASE
)
_BARE_TURN = re.compile(
    r"(?:^[ \t]*(?:assistant|model)|(?<=[^\s])assistant)[ \t\r]*$|(?:^|(?-i: (?=ASS)))assistant:",
    re.IGNORECASE | re.MULTILINE,
)
_BARE_USER = re.compile(r"^user[ \t\r]*$", re.IGNORECASE | re.MULTILINE)
_END = re.compile(
    rf"<{_BAR}(?:im_end|end|endoftext|end.of.(?:text|sentence|turn)|eo[tsm](?:_id)?|return|user)"
    rf"{_BAR}>|<(?:/s|eos|end|end_of_(?:turn|utterance)|turn\|)>|\[(?:EOS|SEP)\]",
    re.IGNORECASE,
)
_OTHER_TOKEN = re.compile(
    rf"<{_BAR}(?:(?:[a-z]+[_▁])*(?:start|begin|end|pad)(?:[_▁][a-z]+)*|startoftext|bos|message)"
    rf"{_BAR}>|<(?:pad|bos|sos|start|/?doctag|class_\w+)>|(?-i:\[(?:PAD|BOS|SOS|CLS)\])"
    r"|\A\s*<s>(?=\s*(?:\$|```|\\[\[(]))"
    # Front matter describes the page.
    r"|\A\s*---\r?\n(?:\w+:.*\n)+---",
    re.IGNORECASE,
)
_PLACE = re.compile(
    r'(?:<location value="\d+"/>\s*'
    r"|<loc_?\d+>\s*|<\|LOC_\w+\|>\s*|<[xy]_[\d.]+>\s*"
    r"|<\|(?:ref|det|(?:box|quad|ref|object_ref)_start)\|>[^<]*+<\|/?\w+\|>\s*"
    # This is what remains of `<|ref|>` and `<|det|>` once a decoder has skipped them.
    r"|^(?:\w{0,12}equation|formula|text)\[\[\d+, ?\d+, ?\d+, ?\d+\]\]\s*)+",
    re.MULTILINE,
)
_ANSWER_NAME = r"(?:final[_-]?)?answer|solution|latex|tex|formula|equation|math|output|result"
_ANSWER_MARK = re.compile(
    rf"<(?P<closing>/)?(?:{_ANSWER_NAME})(?:\s[^<>]{{0,200}})?>"
    r"|<\|(?:begin|(?P<end>end))_of_(?:box|solution)\|>",
    re.IGNORECASE,
)
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
"""DocLang, which granite-docling v2 writes, is XML: it wraps a formula with `<` or `&` in this."""
_CLOSING_TAG = re.compile(r"</([a-zA-Z][\w:-]{0,30})>")
_ANY_TAG = re.compile(r"</?([a-zA-Z][\w:-]{0,30})(?:\s[^<>]{0,200})?>|<(?:br|hr|img) ?/>")


def without_control_tokens(text: str) -> str:
    """Return the model's own turn, up to the token that ends it."""
    text = _TURN.split(text)[-1]
    if _BARE_CHAT.match(text) or _BARE_USER.search(text):
        *earlier, last = _BARE_TURN.split(text)
        text = _BARE_USER.split(last)[0] if earlier else text
    # Some decoders start with their end token.
    turn = next((part for part in _END.split(text) if part.strip()), "")
    if "</s>" in text:
        turn = turn.lstrip().removeprefix("<s>")
    return _CDATA.sub(r"\1", turn)


def marked_answers(text: str) -> Marked:
    """Return the texts that tags mark as the answer. What comes before them is a draft."""
    found: list[str] = []
    start, done, in_a_row = None, 0, True
    for mark in _ANSWER_MARK.finditer(text):
        if not (mark["closing"] or mark["end"]):
            between = without_tags(text[done : mark.start()]) if found else ""
            in_a_row &= not between.strip() and not (found and "answer" in mark[0].lower())
            start = mark.end()
        elif start is not None or not found:
            found.append(text[start or 0 : mark.start()])
            start = None
        done = mark.end()
    if start is not None:
        found.append(text[start:])
        done = len(text)
    return Marked([_unescape(part) for part in found], in_a_row, text[done:])


def regions(text: str) -> list[str]:
    """Cut the text at each mark of a place on the page."""
    return [part for part in _PLACE.split(text) if part.strip()]


def without_tags(text: str) -> str:
    """Remove the other control tokens, and each closed tag that carries no meaning."""
    text = _OTHER_TOKEN.sub("", text)
    if names := set(_CLOSING_TAG.findall(text)):
        names = {name for name in names if not MEANINGFUL_TAG.fullmatch(name)}
        names |= {"br", "img", None}
        if text.count("</td>") + text.count("</th>") > 1:
            names -= {"td", "th", "tr"}
        return _unescape(_ANY_TAG.sub(lambda tag: "\n" if tag[1] in names else tag[0], text))
    return text


def _unescape(text: str) -> str:
    """Decode only XML's three entities. `html.unescape` would also change the cells `&para`."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


_KEYS = (
    *("latex", "formula", "equation", "tex", "math", "expression", "answer", "text", "content"),
    *("markdown", "result", "output"),
)
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"[\w -]+"\s*:|\A\s*(?:\[\s*)?"(?=\S)')
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/]|([a-zA-Z]+|.))', re.DOTALL)
_COMMAND_WITH_N = re.compile(r"n(?:u|eq?|eg|abla|ot|otin|i|mid|leq|geq|olimits|onumber)")
_REGION_KEY = re.compile(r'"(?:bbox|category|page_idx)')
_RIVAL_KEY = re.compile(r"alternat|candidate|guess|(?<![a-z])(?:alt|or)(?![a-z]|.text)")
_MOST_LEVELS = 16


def json_texts(text: str) -> Marked | None:
    """Return the strings that hold the answer."""
    if not (start := _JSON_START.search(text)):
        return None
    source = text[start.start() :].strip()
    if _has_bare_commands(source):
        source = re.sub(r'\\(?!")', r"\\\\", source)
    try:
        value, end = json.JSONDecoder(strict=False, object_pairs_hook=_by_key).raw_decode(source)
    except (ValueError, RecursionError):
        return None
    rest = source[end:].strip()
    if rest and not isinstance(value, dict) and not start[0].endswith(":"):
        return None
    texts = _strings(value, _MOST_LEVELS)
    # A further object is a further candidate.
    if _JSON_START.search(rest):
        return Marked([*texts, rest], in_a_row=False)
    return Marked(texts, bool(_REGION_KEY.search(source)), rest) if texts else None


def _by_key(pairs: list[tuple[str, Any]]) -> dict[str, list[Any]]:
    """Keep every value of a key that is given twice."""
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(key.lower(), []).append(value)
    return values


def _has_bare_commands(source: str) -> bool:
    r"""Tell whether the model forgot to double its backslashes, so that `\frac` is no form feed."""
    escapes = {word for word in _ESCAPE.findall(source) if word}
    if re.search(r"\\\\[a-zA-Z]{2}", source):
        return any(word[0] not in "nrtbf" for word in escapes)
    return any(
        _COMMAND_WITH_N.fullmatch(word) or (word[0] != "n" and word not in ("r", "t"))
        for word in escapes
    )


def _strings(value: Any, levels: int) -> list[str]:
    if isinstance(value, str):
        return [value]
    if not levels or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        return [text for item in value for text in _strings(item, levels - 1)]
    found = {key: texts for key in value if (texts := _strings(value[key], levels - 1))}
    for exactly in True, False:
        for name in _KEYS:
            keys = [key for key in found if key == name or (not exactly and name in key)]
            if keys:
                keys += filter(_RIVAL_KEY.search, found)
                return [text for key in keys for text in found[key]]
    return next(iter(found.values())) if len(found) == 1 else []
