"""A fresh scene for each of Hypothesis's examples, and the settings that they share."""

import os
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from hypothesis import HealthCheck, settings

from bot.playground import LocalSlack, ScriptedModel
from tests.scene import Scene


def examples(count, **more):
    """`count` fixed examples or, with PROPERTY_EXAMPLES=N in the environment, N fresh ones."""
    asked = int(os.environ.get("PROPERTY_EXAMPLES", 0))
    return settings(
        max_examples=asked or count,
        derandomize=not asked,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        **more,
    )


@asynccontextmanager
async def stage(responder, context_tokens):
    with tempfile.TemporaryDirectory() as folder:
        model = ScriptedModel(responder, context_tokens=context_tokens)
        async with LocalSlack(rate_limits=False) as slack, model:
            scene = Scene(Path(folder), slack, model)
            try:
                yield scene
            finally:
                await scene.stop()


def is_housekeeping(request):
    """A request for a summary or a distillation."""
    return request.messages[0]["content"].startswith(("Summarise", "Shorten"))
