"""A token estimate that needs no vocabulary, and errs on the high side."""

from bisect import bisect_right

_DIGITS = b"0123456789"


def estimate_tokens(text: str) -> int:
    """A token for each Chinese character or digit, and for every three other ASCII characters."""
    data = text.encode(errors="surrogatepass")
    rest = len(data.translate(None, _DIGITS))
    # Qwen and Llama tokenise numbers digit by digit, and order data is mostly numbers.
    return len(data) - rest + (rest + 2) // 3


def clip(text: str, tokens: int) -> str:
    """The longest prefix whose estimate is within `tokens`."""
    text = text[: max(tokens, 0) * 3]
    if estimate_tokens(text) <= tokens:
        return text
    return text[: bisect_right(range(1, len(text)), tokens, key=lambda end: estimate_tokens(text[:end]))]
