"""Sorts providers' errors, which share no codes, into the few kinds that Errand acts on."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from bot.models.shapes import ModelError, Trouble
from bot.wire import dumps, loads

MAX_DETAIL = 2000

_SLIP = re.compile(r"tool_use_failed|output_parse_failed|malformed_function_call|(parse|parsing) tool call")
_NO_CREDIT = re.compile(
    r'insufficient_quota|exceeded_current_quota|arrearage|"code": ?"?1113\b|billing_hard_limit|余额不足'
    r"|insufficient (balance|credit)|credit balance"
)
_QWEN_THROTTLE = re.compile(r"aliyun|alibabacloud|allocated quota")
_OVERFLOW = re.compile(
    r"context[_ ](length|size|window)|(prompt|input) (is )?too long|maximum (prompt|model) length"
    r"|range of input length|model token limit|input token count|reduce the length"
    r"|prompt exceeds max length|prompt ?超长"
)
_BAD_KEY = re.compile(r"(invalid|incorrect|valid)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid)")
_RATE_LIMIT = re.compile(r"rate[_ ]limit|too[_ ]many[_ ]requests")
_INVALID = re.compile(r"invalid_(request|prompt)|content_filter|data_inspection_failed")


def refusal(status: int, body: bytes, headers: Mapping[str, str], host: str) -> ModelError:
    try:
        words = dumps(loads(body)).decode()
    except (ValueError, RecursionError):
        words = body.decode(errors="replace")
    words = words[:MAX_DETAIL]
    return ModelError(_classify(status, f"{words} {host}"), f"HTTP {status}: {words}", _retry_after(headers))


def failure(error: Any) -> ModelError:
    """An error that came under HTTP 200."""
    fields = error if isinstance(error, dict) else {}
    codes = (str(fields.get(key)) for key in ("status_code", "status", "code"))
    status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    words = dumps(error).decode()[:MAX_DETAIL]
    return ModelError(_classify(status, words), words)


def _classify(status: int | None, words: str) -> Trouble:
    words = words.lower()
    if "insufficient_quota" in words and _QWEN_THROTTLE.search(words):
        return "rate_limit"
    if status == 402 or _NO_CREDIT.search(words):
        return "no_credit"
    if _SLIP.search(words):
        return "slip"
    if status == 429:
        return "rate_limit"
    if status == 413 or _OVERFLOW.search(words):
        return "overflow"
    if status in (401, 403) or _BAD_KEY.search(words):
        return "bad_key"
    if _RATE_LIMIT.search(words):
        return "rate_limit"
    if status is None:
        return "rejected" if _INVALID.search(words) else "outage"
    return "outage" if status >= 500 or status in (408, 409, 498) else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
