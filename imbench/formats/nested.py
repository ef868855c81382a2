"""Decode JSON, also where LaTeX was typed into it, and take values from it by JMESPath."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature

IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|bmp|gif|tiff?|webp|p[bgp]m|inkml)$", re.IGNORECASE)
LOST_BACKSLASH = re.compile(r"[\b\f\t\r](?:(?<=[\b\f])|[a-z]{2})")
"""JSON makes this of a command such as `\\beta` or `\\times` that has only one backslash."""

# Numbers keep their spelling, so the id 1e5 is not 100000.0. NaN is how pandas writes an empty
# cell. Objects stay tuples of pairs, so that a column given twice is seen.
_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant=lambda word: None if word == "NaN" else word,
    object_pairs_hook=tuple,
)

# After one backslash, these are LaTeX: either JSON has no such escape, or it would be a backspace,
# a form feed, or a tab or line end followed by the very letters of a command.
_LATEX = r"""
    [^"\\/bfnrtu] | u(?![0-9a-fA-F]{4}) | [bf][a-zA-Z]
  | (?: t(?:heta|au|imes|op?|anh?|ilde|ag|frac|binom|herefore|iny|t|(?:ext|riangle)[a-z]*)
      | r(?:ho|m|angle|floor|ceil|[vV]ert|brace|brack|times|ule|aisebox|ight[a-z]*)
      | n(?:abla|eq|eg|ot|otin|otag|onumber|olimits|[lg]eq|less|gtr|mid|sim|cong|exists|parallel
           |su[bp]seteq|ewline|atural|[ew]arrow|[rR]ightarrow)
    )(?![a-zA-Z])
"""
_COMMAND = re.compile(rf"\\(?={_LATEX})", re.VERBOSE)
# `\nu` alone may be a line that starts with u, but beside such a command it is the letter.
_ANY_COMMAND = re.compile(rf"\\(?={_LATEX}|n[uei](?![a-zA-Z]))", re.VERBOSE)
_LONE_BACKSLASH = re.compile(r"\\(?<!\\\\)(?!\\)")
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
# A run's own predictions and OmniDocBench's pairs are exact: `$$\nmid=1` there has a line end.
_WRITTEN_BY_A_TOOL = re.compile(r'", "status": "[a-z]+", "seconds": |"gt_idx"\s*:')
_NESTED_TEXT = re.compile(r"""\s*[\[{][\s{]*["']""")
_FORMULA_FIELD = re.compile("latex|formula|equation|math|transcri", re.IGNORECASE)
_REMARK_FIELD = re.compile("note|comment|remark", re.IGNORECASE)
_FIRST_NAME = re.compile(r'"([^"]+)"|(\w+)\b(?!\()')
# Qwen-VL names an image inside its prompt. Label Studio serves files at these addresses, and puts
# eight digits before an upload's name.
_ADDRESS = re.compile(
    r"(?s)(?:data:image/\w+;base64,|file://|.*<img>"
    r"|.*?/data/(?:local-files/\?d=|upload/\d+/(?:[0-9a-f]{8}-)?))([^<]*)"
)


def decode_json(text: str) -> Any:
    if _LONE_BACKSLASH.search(text) and not _WRITTEN_BY_A_TOOL.search(text):
        text = _STRING.sub(lambda string: _with_backslashes_doubled(string[0]), text)
    return _DECODER.decode(text)


def _with_backslashes_doubled(string: str) -> str:
    """Mend a string that was typed by hand. One with a doubled backslash is JSON as it stands."""
    if "\\" not in string or "\\\\" in string:
        return string
    if IMAGE_SUFFIX.search(string[:-1]):
        return re.sub(r'\\(?![/"]|u[0-9a-fA-F]{4})', r"\\\\", string)
    return _ANY_COMMAND.sub(r"\\\\", string) if _COMMAND.search(string) else string


def may_be_nested(cell: object) -> bool:
    return not isinstance(cell, str) or bool(_NESTED_TEXT.match(cell))


def plain(cell: Any) -> Any:
    """Give a cell as dicts and lists, also if it was saved as text: by JSON, or by pandas."""
    if isinstance(cell, str) and may_be_nested(cell):
        with suppress(ValueError, RecursionError):
            return _with_dicts(decode_json(cell))
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            # Python would misread `'\frac'` in text that it did not print itself.
            if repr(printed := ast.literal_eval(cell)) == cell:
                return printed
    return _with_dicts(cell)


def _with_dicts(cell: Any) -> Any:
    if type(cell) is tuple:
        return {key: _with_dicts(value) for key, value in cell}
    return list(map(_with_dicts, cell)) if isinstance(cell, list) else cell


class _Functions(Functions):
    @signature({"types": [], "variadic": True})
    def _func_text_of(self, content: Any, gap: str = "") -> Any:
        """Join a list of texts or of a message's parts. Parts that are not text are left out."""
        if not isinstance(content, list):
            return content if isinstance(content, str) else None
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return gap.join(text for text in texts if isinstance(text, str))

    @signature({"types": []})
    def _func_typed_in(self, regions: Any) -> Any:
        """Give the formula in a result of Label Studio, whose form may have several text boxes."""
        boxes: dict[str, list[Any]] = {}
        for name, texts in search("[?value.text].[from_name, to_array(value.text)]", regions) or ():
            boxes.setdefault(str(name), []).extend(texts)
        names = [name for name in boxes if not _REMARK_FIELD.search(name)]
        names = [*filter(_FORMULA_FIELD.search, names), *names]
        return (
            None if regions is None else self._func_text_of(boxes[names[0]] if names else [], " ")
        )

    @signature({"types": []})
    def _func_is_image(self, address: Any) -> bool:
        return isinstance(address, str) and bool(IMAGE_SUFFIX.search(address))

    @signature({"types": []})
    def _func_file_of(self, address: Any) -> Any:
        found = isinstance(address, str) and _ADDRESS.match(address)
        return unquote(found[1]) if found else address or None


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def search(path: str, record: Any) -> Any:
    return jmespath.search(path, record, _OPTIONS)


def first_column(path: str) -> str | None:
    """Name the column in which a path starts, or return None if the text is not a path."""
    with suppress(JMESPathError, RecursionError):
        if jmespath.compile(path) and (found := _FIRST_NAME.search(path)):
            return found[1] or found[2]
    return None
