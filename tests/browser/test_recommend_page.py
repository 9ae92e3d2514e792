import re

import pandas as pd
from playwright.sync_api import expect


def funnel(page, step):
    return page.get_by_test_id("stProgress").filter(has_text=step)


def test_sample_lists_rules_and_export(page, url):
    page.goto(f"{url}/recommend")
    page.get_by_role("button", name="Or try a simulated video service").click()
    expect(funnel(page, "On the list")).to_have_text("On the list: 10", timeout=120_000)
    expect(page.get_by_text("Simulated data")).to_be_visible()
    page.get_by_role("spinbutton", name="Top").fill("12")
    page.keyboard.press("Enter")
    expect(funnel(page, "On the list")).to_have_text("On the list: 12")
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export all").click()
    assert pd.read_csv(download.value.path()).groupby("user_id").size().tolist() == [12] * 600

    page.get_by_role("combobox", name="User").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_text("There is no such user")).to_be_visible()
    page.get_by_text("Describe one").click()
    page.get_by_role("spinbutton", name="Age").fill("15")
    page.keyboard.press("Enter")
    expect(funnel(page, "Allowed")).to_have_text("Allowed by the rules: 1,250")

    page.get_by_role("tab", name="Quality").click()
    expect(page.get_by_text(re.compile("Popularity alone: 0"))).to_have_count(5)
    page.get_by_role("tab", name="Rules").click()
    page.get_by_test_id("stDataFrame").locator("visible=true").click(position={"x": 16, "y": 52})
    page.get_by_role("button", name="Delete row(s)").click()
    expect(page.get_by_role("button", name="Apply to everyone")).to_be_visible()
    page.get_by_role("tab", name="Lists").click()
    expect(funnel(page, "Allowed")).to_have_text("Allowed by the rules: 1,500")
    expect(page.get_by_role("button", name="Export all")).to_have_count(0)


def test_an_upload_is_summed_up_or_refused_in_plain_words(page, url, tmp_path):
    for clicks, answer in (("00", "is never 1"), ("01", "2 items shown (1 clicked), 2 segments")):
        path = tmp_path / f"{clicks}.csv"
        path.write_text("gender,title,interested\nman,Up,{}\nwoman,Up,{}\n".format(*clicks))
        page.goto(f"{url}/recommend")
        page.locator("input[type=file]").set_input_files(path)
        expect(page.get_by_text(answer)).to_be_visible()
