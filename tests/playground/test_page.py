"""The page in Chromium, with a small Bolt app behind it. Screenshots go to each test's tmp_path."""

import asyncio
from pathlib import Path

import aiohttp
import pytest
from playwright.async_api import expect

from bot.playground import BOT, LocalSlack, Page
from tests.playground.app import actions, app_for, button, client_of, field, joined, modal, plain, section
from tests.playground.browser import page as page

ANSWER = """ are in stock. 请 **立即** 处理。

| Id | 商品 | In stock |
|---|---|--:|
| A001 | 无线键盘 | 42 |
| A002 | 无线鼠标 | 120 |

- Keyboards
  - `A001` for <@U0ASKER>
"""
THUMBS = {
    "type": "feedback_buttons",
    "action_id": "feedback",
    "positive_button": {"text": plain("Good answer"), "value": "up"},
    "negative_button": {"text": plain("Bad answer"), "value": "down"},
}
CARD = [
    {"type": "header", "text": plain("Create order")},
    {
        "type": "section",
        "fields": [
            {"type": "mrkdwn", "text": "*Product*\nA001"},
            {"type": "mrkdwn", "text": "*Quantity*\n3"},
        ],
    },
    {"type": "context", "elements": [{"type": "mrkdwn", "text": "Asked by <@U0ASKER>"}]},
    actions(button("Approve", style="primary"), button("Deny", style="danger"), button("Edit")),
]
SPEEDS = [{"text": plain("Fast"), "value": "fast"}, {"text": plain("Slow"), "value": "slow"}]
FORM = modal(
    field("quantity", "Quantity", type="number_input", is_decimal_allowed=False, initial_value="3"),
    field("note", "Note", optional=True, type="plain_text_input", multiline=True),
    field("speed", "Speed", type="static_select", options=SPEEDS, initial_option=SPEEDS[1]),
    field("day", "Day", type="datepicker", initial_date="2027-01-05"),
    field(
        "extras",
        "Extras",
        optional=True,
        type="checkboxes",
        options=[{"text": plain("Gift"), "value": "gift"}],
    ),
    title="Edit order",
)


@pytest.fixture
async def slack():
    async with LocalSlack(rate_limits=False, echo=False, page=Page()) as slack:
        slack.trigger_lifetime = slack.delivery.redeliver_after = 60
        yield slack
    assert slack.violations == []


@pytest.fixture
def app(slack):
    app = app_for(slack)

    @app.event("message")
    async def ignore():
        pass

    return app


async def test_a_suggested_prompt_gets_a_status_and_a_streamed_answer(slack, app, page, tmp_path):
    steps, votes = asyncio.Semaphore(0), []

    @app.event("app_mention")
    async def answer(event, client):
        channel, thread = event["channel"], event["ts"]
        await client.api_call(
            "assistant.threads.setStatus",
            json={"channel_id": channel, "thread_ts": thread, "status": "is looking…"},
        )
        await steps.acquire()
        recipient = {"recipient_user_id": event["user"], "recipient_team_id": event["team"]}
        stream = await client.chat_startStream(
            channel=channel, thread_ts=thread, markdown_text="**42**", **recipient
        )
        await steps.acquire()
        thumbs = [{"type": "context_actions", "elements": [THUMBS]}]
        await client.chat_stopStream(channel=channel, ts=stream["ts"], markdown_text=ANSWER, blocks=thumbs)

    @app.action("feedback")
    async def vote(ack, action):
        votes.append(action["value"])
        await ack()

    async with joined(slack, app):
        await page.goto(slack.url)
        await expect(page.get_by_text("Scripted stand-in")).to_be_visible()
        await page.get_by_role("button", name="How many A001 are in stock?").click()
        thread = page.get_by_role("complementary", name="Thread")
        await expect(thread.get_by_role("status")).to_have_text("Errand is looking…")

        steps.release()
        reply = thread.get_by_role("article", name="Errand")
        await expect(reply).to_have_attribute("aria-busy", "true")
        await expect(reply).to_contain_text("42")
        await expect(thread.get_by_role("status")).to_be_empty()

        steps.release()
        await expect(reply.get_by_role("cell", name="无线键盘")).to_be_visible()
        await expect(reply).to_contain_text("for @Avery Asker")
        await expect(reply).not_to_contain_text("*")
        await reply.get_by_role("button", name="Good answer").click()
        await expect(reply.get_by_role("button", name="Good answer")).to_have_attribute(
            "aria-pressed", "true"
        )
        await page.screenshot(path=tmp_path / "answer.png")
    assert votes == ["up"]


async def test_a_card_is_edited_by_keyboard_alone(slack, app, page, tmp_path):
    saved = {}

    @app.event("app_mention")
    async def ask(event, say):
        await say("Create order", blocks=CARD, thread_ts=event["ts"])

    @app.action("edit")
    async def edit(ack, body, client):
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)

    @app.view("form")
    async def save(ack, view):
        values = {name: block["value"] for name, block in view["state"]["values"].items()}
        if values["quantity"]["value"] == "99":
            return await ack(response_action="errors", errors={"quantity": "Only 42 are in stock."})
        saved.update(values)
        return await ack()

    async def tab_to(target, key="Tab"):
        await expect(target).to_be_visible()
        for _ in range(40):
            if await target.evaluate("element => element === document.activeElement"):
                return
            await page.keyboard.press(key)
        pytest.fail(f"The keyboard never reached {target}")

    async with joined(slack, app):
        await page.goto(slack.url)
        await tab_to(page.get_by_role("textbox", name="Message"), "Shift+Tab")
        await page.keyboard.insert_text("@errand帮我下单")
        await page.keyboard.press("Enter")
        await tab_to(page.get_by_role("button", name="Edit"))
        await page.keyboard.press("Enter")

        quantity = page.get_by_role("dialog", name="Edit order").get_by_label("Quantity")
        await expect(quantity).to_be_focused()
        await page.get_by_label("Note").fill("ring twice")
        await page.get_by_label("Gift").press("Space")
        await quantity.fill("99")
        await page.keyboard.press("Enter")
        await expect(quantity).to_have_accessible_description("Only 42 are in stock.")
        await page.screenshot(path=tmp_path / "form.png")
        await quantity.fill("5")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("dialog")).to_be_hidden()

        await expect(page.get_by_role("button", name="Edit")).to_be_focused()
        await page.keyboard.press("Enter")
        await expect(quantity).to_have_value("3")
        await page.keyboard.press("Escape")
        await slack.until(lambda: not slack.modals)
    assert slack.history("C0SUPPORT")[0].text == f"<@{BOT}>帮我下单"
    assert (saved["quantity"]["value"], saved["note"]["value"]) == ("5", "ring twice")
    assert (saved["speed"]["selected_option"], saved["day"]["selected_date"]) == (SPEEDS[1], "2027-01-05")
    assert [option["value"] for option in saved["extras"]["selected_options"]] == ["gift"]


async def test_each_person_has_their_own_private_replies_home_and_dm(slack, app, page, tmp_path):
    approvers = []

    @app.command("/errand")
    async def logs(ack, command):
        rows = [["Turn", "Asker"], ["7", command["user_id"]]]
        cells = [[{"type": "raw_text", "text": text} for text in row] for row in rows]
        await ack(blocks=[section("Latest turns"), {"type": "table", "rows": cells}])

    @app.event("app_home_opened")
    async def home(event, client):
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": CARD})

    @app.action("approve")
    async def approve(ack, body):
        approvers.append(body["user"]["id"])
        await ack()

    async with joined(slack, app):
        await page.goto(slack.url)
        await page.get_by_role("radio", name="Admin").check()
        await page.get_by_role("button", name="/errand logs").click()
        await expect(page.get_by_role("cell", name="U0ADMIN")).to_be_visible()
        await expect(page.get_by_text("Only visible to you")).to_be_visible()
        await page.screenshot(path=tmp_path / "private.png")

        await slack.say("U0BOSS", "Good morning")
        await page.get_by_role("radio", name="Colleague").check()
        await expect(page.get_by_role("article")).to_contain_text(["Good morning"])
        await expect(page.get_by_role("article")).to_have_count(1)

        await page.get_by_role("button", name="App Home").click()
        await page.get_by_role("region", name="App Home").get_by_role("button", name="Approve").click()
        assert await slack.until(lambda: approvers) == ["U0COLLEAGUE"]
        await page.screenshot(path=tmp_path / "home.png")

        await page.get_by_role("button", name="Direct message").click()
        async with page.expect_file_chooser() as chooser:
            await page.get_by_role("button", name="Attach").click()
        await (await chooser.value).set_files({"name": "订单.csv", "mimeType": "text/csv", "buffer": b"a,b"})
        await page.get_by_role("button", name="Send").click()
        async with page.expect_download() as download:
            await page.get_by_role("complementary").get_by_role("link", name="订单.csv").click()
        assert Path(await (await download.value).path()).read_bytes() == b"a,b"
        assert slack.history("U0COLLEAGUE")[0].files[0].name == "订单.csv"

        await page.get_by_role("textbox", name="Reply").fill("/errand logs")
        await page.get_by_role("textbox", name="Reply").press("Enter")
        await expect(page.get_by_text("does not work in threads")).to_be_visible()


async def test_text_stays_text_in_a_thread_opened_by_permalink(slack, page):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    links = "[a](javascript:alert(1)) ![b](http://127.0.0.1:9/b.png) <javascript:alert(1)|c>"
    rich = [{"type": "text", "text": markup}, {"type": "link", "url": "javascript:alert(1)"}]
    blocks = [
        {"type": "markdown", "text": f"{markup} {links}"},
        {"type": "section", "text": {"type": "mrkdwn", "text": f"{markup} {links}"}},
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": rich}]},
        actions(button(markup)),
    ]
    client, root = client_of(slack), await slack.say("U0BOSS", "Look", channel="C0OPS")
    posted = await client.chat_postMessage(channel="C0OPS", thread_ts=root.ts, text="x", blocks=blocks)
    await page.goto((await client.chat_getPermalink(channel="C0OPS", message_ts=posted["ts"]))["permalink"])
    body = page.get_by_role("article", name="Errand").locator(".blocks")
    await expect(body.get_by_text(markup)).to_have_count(4)
    await expect(body.locator("img, b, a:not([href^=http])")).to_have_count(0)

    await page.get_by_role("textbox", name="Reply").fill("<!here> & co")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("article", name="Avery Asker")).to_contain_text("<!here> & co")
    assert slack.thread(root)[-1].text == "&lt;!here&gt; &amp; co"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (lambda url: {"Origin": url}, 200),
        (lambda url: {}, 403),
        (lambda url: {"Origin": "null"}, 403),
        (lambda url: {"Origin": "http://127.0.0.1:9"}, 403),
        (lambda url: {"Origin": "http://other.example", "Host": "other.example"}, 403),
    ],
)
async def test_only_the_page_itself_can_speak(slack, headers, status):
    form = {"user": "U0ADMIN", "channel": "C0OPS", "text": "hello"}
    async with aiohttp.request(
        "POST", f"{slack.url}/page/say", data=form, headers=headers(slack.url)
    ) as said:
        assert said.status == status
    assert len(slack.history("C0OPS")) == (status == 200)


async def test_the_page_cannot_be_framed_or_read_under_another_name():
    async with LocalSlack(page=Page(model="qwen")) as slack, aiohttp.ClientSession(slack.url) as http:
        assert "frame-ancestors 'none'" in (await http.get("/")).headers["Content-Security-Policy"]
        assert (await (await http.get("/page/setup")).json())["model"] == "qwen"
        assert (await http.get("/page/setup", headers={"Host": "other.example"})).status == 403
