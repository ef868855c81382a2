"""These functions read control tokens, tags and the marks of a place on the page.

Angle brackets are mathematics too, as in `0<s>t` and `<|x|>`, so only known marks are removed.
"""

import re
from xml.sax.saxutils import unescape

from imbench.latex.answers.candidates import Marked

_BAR = "[|\uff5c]"
_TURN = re.compile(
    rf"<\|(?:im_)?start\|>assistant|<{_BAR}assistant{_BAR}>|<start_of_turn>model|\[/INST\]"
    r"|<\|start_header_id\|>assistant<\|end_header_id\|>",
    re.IGNORECASE,
)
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
    return Marked([unescape(part) for part in found], in_a_row, text[done:])


def regions(text: str) -> list[str]:
    """Cut the text at each mark of a place on the page."""
    return [part for part in _PLACE.split(text) if part.strip()]


def without_tags(text: str) -> str:
    """Remove the other control tokens, and each tag whose closing form occurs too."""
    text = _OTHER_TOKEN.sub("", text)
    if names := set(_CLOSING_TAG.findall(text)):
        names |= {"br", "img", None}
        return unescape(_ANY_TAG.sub(lambda tag: "\n" if tag[1] in names else tag[0], text))
    return text
