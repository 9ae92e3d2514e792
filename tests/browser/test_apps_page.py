import re

from playwright.sync_api import expect

from tests.support.browser import click_row

HOSTILE = "![x](http://127.0.0.1:1/x.png) <b>**bold**</b> :red[loans]"


def view(page, name):
    page.get_by_role("radio", name=name, exact=True).click()


def test_the_sample_can_be_explored_from_one_click(page, url):
    page.goto(f"{url}/apps")
    page.get_by_role("button", name="sample").click()
    expect(page.get_by_text("Model-written sample")).to_be_visible()
    page.locator(".scatterlayer .point").last.click(force=True)
    expect(page.get_by_text("Most like it")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Most like it")).to_be_visible()

    view(page, "Concepts")
    expect(page.get_by_text("Top apps")).to_be_visible()
    click_row(page, 3)
    expect(page.get_by_text("At the opposite pole")).to_be_visible()

    view(page, "Search")
    page.get_by_label("A word, a phrase").fill("payday loan")
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("stExpander").first).to_contain_text("Loans")
    expect(page).to_have_url(re.compile("payday"))
    page.reload()
    expect(page.get_by_label("A word, a phrase")).to_have_value("payday loan")

    view(page, "Misfits")
    expect(page.get_by_text("but reads like")).to_be_visible()

    view(page, "Clones")
    page.get_by_role("button", name="Find clones").click()
    expect(page.get_by_text("8 groups")).to_be_visible()

    view(page, "Word vectors")
    page.get_by_role("button", name="Train word vectors").click()
    page.get_by_label("Words like").fill("zzyzx")
    page.keyboard.press("Enter")
    expect(page.get_by_text("zzyzx is not among the words")).to_be_visible()


def test_an_upload_is_previewed_and_its_text_stays_text(page, url):
    rows = f"name,description\n{HOSTILE},欢迎使用非常贷 quick loans\nb,short\n"
    page.goto(f"{url}/apps")
    file = {"name": "apps.csv", "mimeType": "text/csv", "buffer": rows.encode("gbk")}
    page.locator("input[type=file]").first.set_input_files(file)
    expect(page.get_by_text("Too short: 1 removed")).to_be_visible()
    expect(page.get_by_text("Part of speech: 1")).to_be_visible()
    page.get_by_role("tab", name="Words").click()
    page.get_by_label("Words never to cut").fill("非常贷")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Part of speech: 1")).to_be_hidden()
    page.get_by_role("button", name="Find concepts").click()
    view(page, "Topics")
    expect(page.get_by_test_id("stExpander")).to_contain_text("<b>**bold**</b>")
    expect(page.get_by_test_id("stExpander").locator("img")).to_have_count(0)
