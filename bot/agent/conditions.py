"""Testing a `[[policy.NAME.when]]` against a call's arguments and facts."""

import operator
from decimal import Decimal
from typing import Any

import jmespath
from jmespath.functions import Functions, signature

from bot.config.policy import When

COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt}


class _Exact(Functions):
    @signature({"types": ["array"]})
    def _func_sum(self, items: list[Any]) -> Any:
        """Money comes as strings, and a misspelt path must not add up to a harmless zero."""
        return sum(Decimal(str(item)) for item in items) if items else None


_OPTIONS = jmespath.Options(custom_functions=_Exact())


def applies(when: When, known: dict[str, Any]) -> bool | None:
    """None in doubt: the value is missing or can't be compared, or only some of a list's items pass."""
    try:
        value = jmespath.search(when.value, _nulls_kept(known), _OPTIONS)
        items = value if isinstance(value, list) else [value]
        verdicts = {all(_passes(item, test, bound) for test, bound in when.tests.items()) for item in items}
    except (ArithmeticError, ValueError, TypeError):
        return None
    return verdicts.pop() if len(verdicts) == 1 else None


def _nulls_kept(value: Any) -> Any:
    """JMESPath drops a null from a projection without a word, but keeps an empty object."""
    if isinstance(value, dict):
        return {key: _nulls_kept(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_nulls_kept(item) for item in value]
    return {} if value is None else value


def _passes(value: Any, test: str, bound: Any) -> bool:
    if value is None or isinstance(value, dict | list):
        raise ValueError("nothing to compare")
    if test == "one_of":
        return value in bound or str(value).strip().casefold() in {str(item).casefold() for item in bound}
    return bool(COMPARISONS[test](Decimal(str(value)), bound))
