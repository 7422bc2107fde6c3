"""Modals and App Home: the Web API methods, and what filling in a form sends."""

import time

from bot.playground.loopback import Json
from bot.playground.slack.block_kit import Home, Modal
from bot.playground.slack.checks import checked_view
from bot.playground.slack.records import Refusal, View, Violation
from bot.playground.slack.workspace import Workspace


def open_modal(slack: Workspace, args: Json) -> Json:
    body = checked_view(args["view"], Modal)
    if args.get("trigger_id") not in slack.triggers:
        raise Violation("invalid_trigger_id")
    grant = slack.triggers[args["trigger_id"]]
    if not grant:
        raise Refusal("exchanged_trigger_id")
    if time.monotonic() >= grant.expires:
        raise Refusal("expired_trigger_id")
    slack.triggers[args["trigger_id"]] = None
    slack.modals[grant.user] = View(grant.user, body)
    return {"view": slack.modals[grant.user].wire()}


def update_view(slack: Workspace, args: Json) -> Json:
    for shown, shape in ((slack.modals, Modal), (slack.homes, Home)):
        for view in shown.values():
            if view.id == args.get("view_id"):
                if args.get("hash", view.hash) != view.hash:
                    raise Refusal("hash_conflict")
                shown[view.user] = View(view.user, checked_view(args["view"], shape), view.id)
                return {"view": shown[view.user].wire()}
    raise Refusal("not_found")


def publish_home(slack: Workspace, args: Json) -> Json:
    user = args["user_id"]
    slack.homes[user] = View(user, checked_view(args["view"], Home))
    return {"view": slack.homes[user].wire()}


def form_state(view: View, entered: Json) -> Json:
    """The values that Slack sends. Raises ValueError for a form that its client would not submit."""
    inputs = {block["block_id"]: block for block in view.blocks if block["type"] == "input"}
    if unknown := entered.keys() - inputs.keys():
        raise ValueError(f"The form has no {sorted(unknown)}; its inputs are {list(inputs)}.")
    values = {}
    for block_id, block in inputs.items():
        element = block["element"]
        key, value = _input_state(element, entered.get(block_id, _initial_value(element)))
        if not value and not block.get("optional"):
            raise ValueError(f"{block['label']['text']} is required.")
        values[block_id] = {element["action_id"]: {"type": element["type"], key: value}}
    return {"values": values}


def after_submission(view: View, answer: Json) -> View | None:
    """The modal that is left once the app has answered."""
    match answer.get("response_action"):
        case "errors":
            inputs = {block["block_id"] for block in view.blocks if block["type"] == "input"}
            if not answer.get("errors") or answer["errors"].keys() - inputs:
                raise Violation("invalid_arguments", "errors must name the modal's input blocks")
            return View(view.user, view.body, view.id, view.hash, answer["errors"])
        case "update" | "push":
            return View(view.user, checked_view(answer["view"], Modal), view.id)
    return None


def _initial_value(element: Json) -> object:
    if element["type"] == "checkboxes":
        return [option["value"] for option in element.get("initial_options", [])]
    if option := element.get("initial_option"):
        return option["value"]
    return element.get("initial_value") or element.get("initial_date")


def _input_state(element: Json, value: object) -> tuple[str, object]:
    if element["type"] == "checkboxes":
        chosen = value if isinstance(value, list) else [value] if value else []
        return "selected_options", [_option(element, each) for each in chosen]
    text = None if value in (None, "") else str(value)
    if element["type"] == "static_select":
        return "selected_option", text and _option(element, text)
    return "selected_date" if element["type"] == "datepicker" else "value", text


def _option(element: Json, choice: object) -> Json:
    for option in element["options"]:
        if option["value"] == choice:
            return dict(option)
    for option in element["options"]:
        if option["text"]["text"] == choice:
            return dict(option)
    raise ValueError(f"{choice!r} is not an option.")
