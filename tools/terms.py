"""Text as search terms, for English and Chinese alike."""

import re
import unicodedata

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
RUNS = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
STOP_WORDS = frozenset(
    "a an and are as at be by can could do does for from how i if in is it its me my of on or our please "  # noqa: SIM905
    "s that the their this to us was we what which will with would you your".split()
)


def terms(text: str) -> list[str]:
    """Lower-case word stems; Chinese, which has no spaces, gives each pair of neighbouring characters."""
    found: list[str] = []
    for run, word in RUNS.findall(CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold()):
        if run:
            found += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
        elif word not in STOP_WORDS:
            found.append(_stem(word))
    return found


def _stem(word: str) -> str:
    """Enough to make ship, ships, shipped and shipping meet."""
    if len(word) < 4 or not word.isalpha():
        return word
    if word.endswith(("ies", "ied")):
        word = word[:-3] + "y"
    elif word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    for ending in ("ing", "ed", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
