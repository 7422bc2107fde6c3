"""`errand demo` in Chromium. Screenshots go to each test's tmp_path."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from bot.playground import Reply
from tests.playground.browser import page as page


async def open_demo(scene, page):
    scene.process = await scene.launch("demo")
    await page.goto(re.search(r"http://\S+", (await scene.process.stdout.readline()).decode())[0])
    return page.get_by_role("complementary", name="Thread")


@pytest.fixture
async def thread(scene, page):
    """The thread pane of a demo with the stand-in."""
    scene.environ = {"TMPDIR": str(scene.folder)}
    return await open_demo(scene, page)


async def send(page, text):
    await page.get_by_role("textbox", name="Message").fill(text)
    await page.keyboard.press("Enter")


async def test_stock_order_approve_log_and_a_denied_chase(scene, page, thread):
    [shop] = scene.folder.glob("errand-demo-*/shop.db")
    await expect(page.get_by_text("Scripted stand-in")).to_be_visible()
    await send(page, "@Errand How many A001 are in stock?")
    await expect(thread).to_contain_text("42")
    await send(page, "@Errand Order 3 of A001")
    await expect(thread).to_contain_text("597.00")
    await page.screenshot(path=scene.folder / "approval.png")
    await thread.get_by_role("button", name="Approve").click()
    await expect(thread).to_contain_text("SO1006")
    await send(page, "@Errand How many A001 are in stock?")
    await expect(thread).to_contain_text("39")

    await page.get_by_role("radio", name="Admin").check()
    await send(page, "/errand logs")
    await expect(page.get_by_role("log", name="Messages")).to_contain_text("create_order")
    await page.screenshot(path=scene.folder / "logs.png")

    await page.get_by_role("radio", name="中文").check()
    await send(page, "@Errand 帮我催单 SO1001")
    await expect(thread.get_by_role("heading", name="催单")).to_be_visible()
    await thread.get_by_role("button", name="拒绝").click()
    await expect(thread.get_by_role("article", name="Errand")).to_have_count(2)
    await expect(thread).to_contain_text("已拒绝")
    await page.screenshot(path=scene.folder / "denied.png")
    assert scene.rows("SELECT * FROM tickets", database=shop) == []


async def test_an_order_is_edited_in_the_form_and_approved_in_app_home(scene, page, thread):
    await send(page, "@Errand Order 3 of A001")
    await thread.get_by_role("button", name="Edit").click()
    quantity = page.get_by_role("dialog").get_by_label("quantity")
    await quantity.fill("0")
    await page.get_by_role("button", name="Save").click()
    await expect(quantity).to_have_accessible_description(re.compile("greater"))
    await page.screenshot(path=scene.folder / "form.png")
    await quantity.fill("30")
    await page.get_by_role("button", name="Save").click()
    await expect(thread).to_contain_text("5970.00")

    await page.get_by_role("radio", name="Admin").check()
    await page.get_by_role("button", name="App Home").click()
    home = page.get_by_role("region", name="App Home")
    await expect(home).to_contain_text("5970.00")
    await page.screenshot(path=scene.folder / "home.png")
    await home.get_by_role("button", name="Approve").click()
    await expect(home).to_contain_text("Nothing is waiting")


async def test_a_configured_model_is_used_and_its_slow_answer_streams(scene, page):
    gate = asyncio.Event()
    table = "\n\n| 商品 | Stock |\n|---|---|\n| 无线键盘 | 42 |"
    scene.model.script(Reply(["Let me lay it out. ", "请**立即**处理。", table], gate=gate, gate_after=1))
    thread = await open_demo(scene, page)
    await expect(page.get_by_text("Scripted stand-in")).to_be_hidden()
    await send(page, "@Errand explain")
    answer = thread.get_by_role("article", name="Errand")
    await expect(answer).to_contain_text("Let me lay it")
    await expect(answer).to_have_attribute("aria-busy", "true")
    await page.screenshot(path=scene.folder / "streaming.png")
    gate.set()
    await expect(answer.get_by_role("cell", name="无线键盘")).to_be_visible()
    await expect(answer).not_to_contain_text("*")
