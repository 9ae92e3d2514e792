from playwright.sync_api import expect

ROME = "ride,司机,time,route\n" + "".join(
    f'r{n},张三,2/6/13 8:0{n},"[[41.9,12.5],[41.90{n},12.51]]"\n' for n in range(1, 4)
)


def upload(page, url, name, text):
    page.goto(f"{url}/trips")
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode("gbk")}
    page.locator("input[type=file]").first.set_input_files(file)


def test_what_is_unclear_is_asked_once_and_bad_rows_can_be_downloaded(page, url):
    upload(page, url, "monday.csv", ROME + "=cut,short\n")
    expect(page.get_by_text("read as GB18030 text with commas")).to_be_visible()
    page.get_by_role("button", name="Day first").click()
    page.get_by_role("button", name="41.90°N 12.50°E").click()
    expect(page.get_by_text("3 usable trips")).to_be_visible()
    page.get_by_text("Cleaning: 1 finding").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Rows").click()
    assert download.value.path().read_text().splitlines()[1:] == [
        '"monday.csv",5,"Rows with too many or too few cells","\'=cut,short"'
    ]

    upload(page, url, "tuesday.csv", ROME)
    expect(page.get_by_text("3 usable trips")).to_be_visible()
    expect(page.get_by_text("Remembered from")).to_contain_text("Day first")
    page.get_by_role("button", name="Forget").click()
    expect(page.get_by_role("button", name="Day first")).to_be_visible()


def test_a_result_says_which_remembered_choices_it_was_read_with(page, url):
    other_columns = ROME.replace("ride,", "trip,")
    upload(page, url, "monday.csv", other_columns)
    page.get_by_role("button", name="Day first").click()
    page.get_by_role("button", name="41.90°N 12.50°E").click()
    expect(page.get_by_text("3 usable trips")).to_be_visible()
    expect(page.get_by_text("Remembered from")).to_have_count(0)

    upload(page, url, "tuesday.csv", other_columns)
    expect(page.get_by_text("3 usable trips")).to_be_visible()
    page.get_by_text("Dry run").click()
    page.get_by_role("button", name="Scan for fraud").click()
    page.wait_for_url("**run=**")
    page.reload()
    expect(page.get_by_text("Read with choices remembered")).to_contain_text("Latitude first")
    page.get_by_role("button", name="Forget").click()
    expect(page.get_by_text("Forgotten.")).to_be_visible()
    upload(page, url, "wednesday.csv", other_columns)
    expect(page.get_by_role("button", name="Day first")).to_be_visible()
