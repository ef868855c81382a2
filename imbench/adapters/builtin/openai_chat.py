"""`--model openai:...`: a chat model on any server that speaks OpenAI's protocol."""

from __future__ import annotations

import base64
import io
import json
import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import openai
from PIL import Image, ImageDraw

NEVER_THE_IMAGE = (401, 402, 429, 503)
ADVICE = {
    401: "The server refused the credentials. Give a key with -o api_key_env=VARIABLE.",
    404: "Check the model's name, and that -o base_url ends as the server wants, often in /v1.",
    429: "The rate limit or quota is used up. Wait, or lower -o concurrency.",
}
SHORTEST_REAL_KEY = 12
"""A shorter one, such as vLLM's EMPTY, could be part of a formula."""
LONGEST_MESSAGE = 1000


class ServiceError(Exception):
    stops_run = True


class RequestError(Exception):
    """It may be the image's fault, or the service's."""


@dataclass(frozen=True)
class Service:
    client: Any
    key: str
    prompt: str
    settings: dict[str, Any]
    concurrency: int
    returned_models: set[str] = field(default_factory=set)


service: Service


def load(
    device: str,
    model: str,
    base_url: str,
    usual_server: str,
    prompt: str,
    concurrency: str,
    retries: str,
    timeout: str,
    api_key: str = "",
    api_key_env: str = "",
    **decoding: str,
) -> None:
    global service
    if api_key_env:
        api_key = os.environ.get(api_key_env, "").strip()
        if not api_key:
            raise ServiceError("The variable that -o api_key_env names is not set.")
    if usual_server == "true":
        api_key = api_key or os.environ.get("OPENAI_API_KEY", "").strip()
    else:  # The SDK would also send the organisation, project and headers that these hold.
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            del os.environ[name]
    if not (api_key.isascii() and api_key.isprintable()):
        raise ServiceError("The key has a character that no HTTP header can hold.")
    client = openai.OpenAI(
        base_url=base_url,
        api_key=api_key or "none",  # The SDK insists on one. Local servers ignore it.
        max_retries=int(retries),
        timeout=openai.Timeout(None if math.isinf(float(timeout)) else float(timeout), connect=10),
    )
    types = {"max_tokens": int, "max_completion_tokens": int, "temperature": float}
    settings = {name: types.get(name, str)(value) for name, value in decoding.items()}
    service = Service(client, api_key, prompt, {"model": model, **settings}, int(concurrency))


def run_details() -> dict[str, Any]:
    return {
        **service.settings,
        "prompt": service.prompt,
        "concurrency": service.concurrency,
        "returned_models": sorted(service.returned_models),
        "sdk": openai.__version__,
    }


def predict_batch(images: list[Any]) -> list[dict[str, Any] | ServiceError]:
    """A failure of the service is returned, not raised, so that answers paid for are kept."""
    failures: list[ServiceError] = []

    def attempt(image: Any) -> dict[str, Any] | ServiceError:
        try:
            return failures[0] if failures else transcribe(image)
        except ServiceError as error:
            failures.append(error)
            return error

    with ThreadPoolExecutor(service.concurrency) as pool:
        return list(pool.map(attempt, images))


def transcribe(image: Any) -> dict[str, Any]:
    """An image is to blame only if it fails twice, and a control image is answered each time.

    Once would not do: an outage may end just before the control is sent.
    """
    usage: Counter[str] = Counter()
    for _ in range(2):
        try:
            return {**ask(image, usage), "usage": dict(usage)}
        except RequestError as error:
            failure = str(error)
        try:
            ask(control_image(), usage)
        except RequestError as error:
            raise ServiceError(str(error)) from None
    return {"text": "", "error": failure, "usage": dict(usage)}


def control_image() -> Any:
    image = Image.new("RGB", (128, 64), "white")
    ImageDraw.Draw(image).text((48, 26), "x + 1", fill="black")
    return image


def ask(image: Any, usage: Counter[str]) -> dict[str, Any]:
    """Adds what the answer cost to `usage`."""
    png = io.BytesIO()
    image.save(png, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    parts = [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": service.prompt},
    ]
    try:
        body = service.client.chat.completions.with_raw_response.create(
            messages=[{"role": "user", "content": parts}], **service.settings
        ).content
    except openai.APIStatusError as error:
        kind = ServiceError if error.status_code in NEVER_THE_IMAGE else RequestError
        raise kind(explain(error)) from None
    except openai.APIError as error:
        cause = quote(f"{error} {error.__cause__ or ''}")
        raise RequestError(f"No answer from {service.client.base_url}: {cause}") from None
    try:
        return read_reply(json.loads(body), usage)
    except (ValueError, LookupError, TypeError, AttributeError):
        shown = quote(body.decode(errors="replace"))
        raise RequestError(f"The server's reply is not a chat completion: {shown}") from None


def read_reply(reply: Any, usage: Counter[str]) -> dict[str, Any]:
    choice, spent = reply["choices"][0], reply.get("usage") or {}
    content, reason = choice["message"].get("content"), choice.get("finish_reason")
    if reason in ("error", "abort"):  # The server gave up midway.
        raise ValueError(reason)
    counts = {**(spent.get("completion_tokens_details") or {}), **spent}
    for unit in ("prompt_tokens", "completion_tokens", "reasoning_tokens"):
        if isinstance(counts.get(unit), int):
            usage[unit] += counts[unit]
    if reply.get("model"):
        service.returned_models.add(quote(str(reply["model"])))
    if reason == "content_filter" or (content is None and reason != "length"):
        why = choice["message"].get("refusal") or f"finish_reason is {reason}"
        return {"text": "", "error": f"The model gave no answer: {quote(str(why))}"}
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text = (content or "").strip()
    text = hide_key(text) if len(service.key) >= SHORTEST_REAL_KEY else text
    return {"text": text, "truncated": reason == "length"}


def explain(error: openai.APIStatusError) -> str:
    status, body = error.status_code, error.body
    # A refusal tends to quote the key in part, which no search for the whole would find.
    said = "" if status == 401 else body.get("message", body) if isinstance(body, dict) else body
    advice = ADVICE.get(status, "")
    if "max_completion_tokens" in str(said) and "max_tokens" in service.settings:
        advice = "For a reasoning model, give -o max_completion_tokens=N."
    if status == 401 and not service.key:
        advice += " None was sent: OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL."
    lines = (f"HTTP {status} from {service.client.base_url}", quote(str(said or "")), advice)
    return "\n".join(filter(None, lines))


def quote(text: str) -> str:
    return hide_key(text).strip()[:LONGEST_MESSAGE]


def hide_key(text: str) -> str:
    return text.replace(service.key, "[redacted]") if service.key else text
