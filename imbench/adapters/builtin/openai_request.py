"""These functions send one image to a server, and read its reply or explain its refusal."""

from __future__ import annotations

import base64
import io
import itertools
import json
import logging
import math
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import openai
from PIL import Image, ImageStat

NEVER_THE_IMAGE = (401, 402, 429, 503)
ADVICE = {
    401: "The server refused the credentials. Give a key with -o api_key_env=VARIABLE.",
    404: "Check the model's name, and that -o base_url ends as the server wants, often in /v1.",
    429: "The rate limit or quota is used up. Wait, lower -o concurrency or raise -o quota_wait.",
}
LONG_QUOTA = re.compile(r"insufficient_quota|per[ _-]?(day|month)", re.IGNORECASE)
"""Servers name in these ways a quota that no wait of minutes brings back."""
MINUTE_QUOTA = "#token-limit"
"""Alibaba calls its limit of tokens a minute `insufficient_quota` too, but with this link."""
END_OF_REASONING = b"</think>"
FIRST_PAUSE, LONGEST_PAUSE = 4.0, 64.0
"""These are seconds. Refusals may count towards a quota, so the longest leaves a minute empty."""
MAX_ASPECT_RATIO = 200
"""Qwen-VL's processors refuse a longer image."""
SHORTEST_REAL_KEY = 12
"""A shorter one, such as vLLM's EMPTY, could be part of a formula."""
LONGEST_MESSAGE = 1000


class ServiceError(Exception):
    stops_run = True


class RequestError(Exception):
    """It may be the image's fault, or the service's."""


class RefusedError(RequestError):
    """The server found fault with the request: with its image, or with a parameter."""


@dataclass
class Service:
    client: Any
    key: str
    model: str
    prompt: str
    settings: dict[str, Any]
    """These are the optional parameters of a request, which change to suit the server."""
    defaults: list[str]
    """The user did not choose these options."""
    concurrency: int
    quota_wait: float
    min_side: int
    answered_at: float = -math.inf
    returned_models: set[str] = field(default_factory=set)
    control_lock: threading.Lock = field(default_factory=threading.Lock)


def padded(service: Service, image: Any) -> Any:
    """Centre an image that is too small or thin on a canvas of its own background colour."""
    least = max(service.min_side, math.ceil(max(image.size) / MAX_ASPECT_RATIO))
    if not service.min_side or min(image.size) >= least:
        return image
    size = (max(image.width, least), max(image.height, least))
    canvas = Image.new("RGB", size, tuple(ImageStat.Stat(image).median))
    canvas.paste(image, ((size[0] - image.width) // 2, (size[1] - image.height) // 2))
    return canvas


def send(service: Service, request: dict[str, Any]) -> bytes:
    """Return the body of the reply, after waiting out any quota's window.

    The SDK's retries last seconds, and a window a minute. The wait ends once no request at all
    has been answered for `quota_wait`: while others are, this one is only waiting its turn.
    """
    client, pause, first_refusal = service.client, FIRST_PAUSE, math.inf
    while True:
        try:
            return bytes(client.chat.completions.with_raw_response.create(**request).content)
        except openai.RateLimitError as error:
            now = time.monotonic()
            first_refusal = min(first_refusal, now)
            left = max(first_refusal, service.answered_at) + service.quota_wait - now
            header = error.response.headers.get("retry-after", "")
            asked = float(header) if header.isdecimal() else 0
            if left <= asked or is_long_quota(error.body):
                raise
            seconds = max(asked, min(pause, service.quota_wait))
            logging.warning("HTTP 429: waiting %.0f s for the quota.", seconds)
            time.sleep(seconds)
            pause = min(2 * pause, LONGEST_PAUSE)
            client = service.client.with_options(max_retries=0)
        except openai.APIError:
            if client is service.client:
                raise
            client = service.client  # Another kind of failure still gets its retries.


def is_long_quota(body: object) -> bool:
    return bool(LONG_QUOTA.search(str(body))) and MINUTE_QUOTA not in str(body)


def ask(
    service: Service, image: Any, settings: dict[str, Any], usage: Counter[str]
) -> dict[str, Any]:
    """Ask for one image's formula, and add what the answer cost to `usage`."""
    png = io.BytesIO()
    padded(service, image).save(png, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    parts: list[dict[str, Any]] = [{"type": "image_url", "image_url": {"url": url}}]
    if service.prompt:
        parts.append({"type": "text", "text": service.prompt})
    messages = [{"role": "user", "content": parts}]
    try:
        body = send(service, {"model": service.model, "messages": messages, **settings})
    except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
        raise RefusedError(explain(service, error)) from None
    except openai.APIStatusError as error:
        kind = ServiceError if error.status_code in NEVER_THE_IMAGE else RequestError
        raise kind(explain(service, error)) from None
    except openai.APIError as error:
        cause = quote(service, f"{error} {error.__cause__ or ''}")
        raise RequestError(f"No answer from {service.client.base_url}: {cause}") from None
    service.answered_at = time.monotonic()
    try:
        return read_reply(service, json.loads(body), usage)
    except (ValueError, LookupError, TypeError, AttributeError):
        shown = quote(service, body.decode(errors="replace"))
        raise RequestError(f"The server's reply is not a chat completion: {shown}") from None


def read_reply(service: Service, reply: Any, usage: Counter[str]) -> dict[str, Any]:
    choice = reply["choices"][0]
    content, reason = choice["message"].get("content"), choice.get("finish_reason")
    if reason in ("error", "abort"):  # The server gave up midway.
        raise ValueError(reason)
    usage.update(token_counts(reply.get("usage") or {}))
    if reply.get("model"):
        service.returned_models.add(quote(service, str(reply["model"])))
    if reason == "content_filter" or (content is None and reason != "length"):
        why = choice["message"].get("refusal") or f"finish_reason is {reason}"
        return {"text": "", "error": f"The model gave no answer: {quote(service, str(why))}"}
    text, total = text_of(service, content), log_probability(choice)
    result: dict[str, Any] = {"text": text, "truncated": reason == "length"}
    if total is not None:
        result["confidence"] = math.exp(total)
    if len(reply["choices"]) > 1:
        result["candidates"] = [
            {"text": text_of(service, one["message"].get("content")), "score": log_probability(one)}
            for one in reply["choices"]
        ]
    return result


def token_counts(usage: Any) -> dict[str, int]:
    """Count as OpenAI does: the completion's tokens include those of the reasoning."""
    given = {**(usage.get("completion_tokens_details") or {}), **usage}
    units = ("prompt_tokens", "completion_tokens", "reasoning_tokens")
    counts = {unit: given[unit] for unit in units if isinstance(given.get(unit), int)}
    if isinstance(given.get("total_tokens"), int) and "prompt_tokens" in counts:
        # Gemini counts its thinking only in the total.
        written = given["total_tokens"] - counts["prompt_tokens"]
        if (unlisted := written - counts.get("completion_tokens", 0)) > 0:
            counts["completion_tokens"] = written
            counts["reasoning_tokens"] = counts.get("reasoning_tokens") or unlisted
    return counts


def plain_text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text: str = (content or "").strip()
    return text


def text_of(service: Service, content: Any) -> str:
    text = plain_text(content)
    return hide_key(service, text) if len(service.key) >= SHORTEST_REAL_KEY else text


def log_probability(choice: Any) -> float | None:
    """Sum over the answer's tokens. Many servers take the parameter and then give none."""
    try:
        tokens = answer_tokens(choice["logprobs"]["content"], choice["message"])
        each = [float(token["logprob"]) for token in tokens]
    except (LookupError, TypeError, ValueError):
        return None
    return min(sum(each), 0.0) if each else None


def answer_tokens(tokens: list[Any], message: Any) -> list[Any]:
    """Leave out the tokens of the reasoning, which vLLM and SGLang list before the answer's."""
    pieces = [bytes(one.get("bytes") or str(one.get("token")).encode()) for one in tokens]
    written = b"".join(pieces)
    answer = plain_text(message.get("content")).encode().rpartition(END_OF_REASONING)[2].strip()
    if not answer:
        return tokens
    # An end token, such as <|im_end|>, may follow the answer.
    if found := re.search(re.escape(answer) + rb"\s*(<[^<>]*>\s*)?\Z", written):
        before = written[: found.start()]
    else:
        before = b"".join(written.rpartition(END_OF_REASONING)[:2])
        reasoned = message.get("reasoning_content") or message.get("reasoning")
        if reasoned and not before and len(tokens) > len(answer) + 1:
            return []  # These are too many for the answer, and nothing shows where it starts.
    if not before.strip():
        return tokens
    ends = itertools.accumulate(map(len, pieces))
    return [token for token, end in zip(tokens, ends, strict=True) if end > len(before)]


def explain(service: Service, error: openai.APIStatusError) -> str:
    status, body = error.status_code, error.body
    # A refusal tends to quote the key in part, which no search for the whole would find.
    said = "" if status == 401 else body.get("message", body) if isinstance(body, dict) else body
    advice = ADVICE.get(status, "")
    if status in (400, 422) and re.search(r"temperature|max_\w*tokens", str(said)):
        advice = (
            "-o NAME=none leaves a parameter out. Reasoning models want -o max_completion_tokens=N."
        )
    if status == 429 and is_long_quota(body):
        advice = "The credit, or the day's or month's quota, is spent. Continue once it is renewed."
    if status == 401 and not service.key:
        advice += " None was sent: OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL."
    lines = (
        f"HTTP {status} from {service.client.base_url}",
        quote(service, str(said or "")),
        advice,
    )
    return "\n".join(filter(None, lines))


def quote(service: Service, text: str) -> str:
    return hide_key(service, text).strip()[:LONGEST_MESSAGE]


def hide_key(service: Service, text: str) -> str:
    return text.replace(service.key, "[redacted]") if service.key else text
