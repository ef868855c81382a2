"""These functions tell a model's own words from the formula that it read."""

import re

_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{2,}(?![\w({])")
_CHINESE_SENTENCE = re.compile(
    "公式|答案|表达式|代码|如下|其中|图[片中像]|[\u4e00-\u9fff]{6}.*[。\uff1a]"
)
_MATHEMATICS = re.compile(r"[\\=^_{}<>+]")
_NOTATION = frozenset("\\^_")
_MARKDOWN = re.compile(r"\*\*+|^[ \t]*(?:#+ |> |[-*] |\d\. |-{3,}[ \t]*$)", re.MULTILINE)
_SUBJECT = (
    r"(?:latex|tex|formula|equation|expression|answer|output|result|code|transcription|assistant"
    r"|image|公式|答案|代码)"
)
_LABEL = re.compile(
    rf"[#* ]*(?=[^:\uff1a\n]{{0,200}}?(?<![a-z]){_SUBJECT}(?![a-z]))"
    r"(?:(?:the|this|here|it)\b[a-z ,']{0,200}\s(?:is|reads|shows)\s(?![a-z]{2,}[ :])"
    r"|(?:[^\W\d_]|[ ,.!'\u2019\uff0c*-]){1,200}?[:\uff1a](?!=)\**)",
    re.IGNORECASE,
)
_ONE_WORD_OF_CHAT = re.compile(rf"(?:{_SUBJECT}|sure|certainly|okay|done)[.,]?", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(?:or|perhaps|maybe|may be|possibly|alternative(?:ly)?|either|might|could|actually|wait"
    r"|instead|rather|correction|sorry|option)\b|或|可能",
    re.IGNORECASE,
)
_WORDS_OR_LINE_END = re.compile(r"(?<!\S)(?:I|[^\W\d_]{2,}(?:'\w+)?)[.,:;!?]?(?!\S)|\n")
_ONLY_DOUBT = re.compile(
    rf"(?:{_DOUBT.pattern}|\b(?:it|is|be|else|also)\b|[\s,.;(])*+", re.IGNORECASE
)
_CONDITION = re.compile(
    r"[\s,]*+(?:if(?: and only if)?|for (?:almost )?(?:all|every|each|some|any)"
    r"(?: sufficiently (?:large|small))?|[-+=<>])\s*"
)
_REFUSAL = re.compile(
    r"\b(?:sorry|apolog\w+|unfortunately|unable to|not (?:able|possible) to|can ?not|illegible"
    r"|unreadable|blurry|too (?:blurred|small|faint|unclear)|(?:could|do|does|did|will) not"
    r"|(?:ca|could|do|does|did|wo|is)n['\u2019]t|please (?:provide|upload|attach|share|send)"
    r"|(?:is|be) (?:blank|empty|unclear)|not (?:clear|legible|readable|visible)"
    r"|no (?:\w+ ){0,2}(?:formula|equation|expression|image|math\w*|text)s?)\b"
    r"|抱歉|对不起|无法(?:识别|读取|辨认|看)",
    re.IGNORECASE,
)
_GROUP = re.compile(r"\{[^{}]*\}")
_LEFT_OVER = re.compile(
    r"(?<![\\\w])(?:[a-zA-Z][a-z']+,? ){2}[a-z]{2,}\b(?![({])|```|\$\$|<\|\w{3,}\|>|</\w+>"
    r'|<[a-z]{2,}_\w+>|"\s*:\s*"|\\documentclass'
)


def without_markdown(words: str) -> str:
    """Remove bold, headings and bullets from the words around a formula."""
    return _MARKDOWN.sub("", words)


def is_prose(words: str) -> bool:
    """Tell a sentence or a label from the words that formulas hold, such as `if` or `for all`."""
    words = words.strip()
    count = len(_WORD.findall(words))
    if not count or _CHINESE_SENTENCE.search(words):
        return bool(count)
    if len(_MATHEMATICS.findall(words)) > count or is_condition(words):
        return False
    if words.endswith((":", "\uff1a", "!")) or count > 3 or _ONE_WORD_OF_CHAT.fullmatch(words):
        return True
    return count > 1 and (words.lstrip(".,; \n")[0].isupper() or words.endswith((".", "?")))


def is_refusal(text: str, formula: str) -> bool:
    """Tell whether a text declines to answer, where `formula` is all that was found in it."""
    if _MATHEMATICS.search(formula) or not _REFUSAL.search(text):
        return False
    return is_prose(formula) or _REFUSAL.search(formula) is not None


def has_doubt(words: str) -> bool:
    """Tell whether these words offer what follows them as another reading."""
    return _DOUBT.search(words) is not None


def is_only_doubt(words: str) -> bool:
    """Tell whether these words say no more than `or perhaps`."""
    return has_doubt(words) and _ONLY_DOUBT.fullmatch(words) is not None


def is_condition(words: str) -> bool:
    """Tell whether these words, such as `for all`, tie what follows into the formula."""
    return _CONDITION.fullmatch(words) is not None


def bare_readings(words: str, formula: str) -> list[str]:
    """Return the mathematics without delimiters that may be another reading of the formula.

    It follows words of doubt, or has a line to itself and is no plain-text version of the formula.
    """
    if has_doubt(words):
        parts = _WORDS_OR_LINE_END.split(words)
    else:
        lines = (line for line in words.split("\n") if line and not _is_prose_line(line))
        notation = _NOTATION.intersection(formula)
        parts = [line for line in lines if _NOTATION.intersection(line) == notation]
    return [part.strip(" .,:;") for part in parts if re.search(r"[-\\=^_<>+/]", part)]


def without_prose(text: str) -> str:
    """Remove a label or sentences from around a formula that has no delimiters."""
    lines = text.strip().split("\n")
    formula = [i for i, line in enumerate(lines) if line.strip() and not _is_prose_line(line)]
    if not formula:
        formula = [0, len(lines)]
    inner = "\n".join(lines[formula[0] : formula[-1] + 1])
    if (label := _LABEL.match(inner)) and inner[label.end() :].strip():
        return inner[label.end() :]
    return text if inner == text.strip() else inner


def has_text_left(formula: str) -> bool:
    """Tell whether a sentence or a wrapper seems to remain outside the formula's groups."""
    if not _LEFT_OVER.search(formula):
        return False
    return '":' in formula or _LEFT_OVER.search(_GROUP.sub("", _GROUP.sub("", formula))) is not None


def _is_prose_line(line: str) -> bool:
    line = without_markdown(line)
    if line.lstrip().startswith(("%", r"\usepackage")) or not line.strip():
        return True
    return is_prose(line) and (not _MATHEMATICS.search(line) or len(_WORD.findall(line)) > 5)
