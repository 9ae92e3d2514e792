"""Every page of every tool, in the order in which a user would come to them."""

from collections.abc import Callable

from benchmarks.inputs import Inputs
from benchmarks.stopwatch import Stopwatch

THRICE_LEFT, THRICE_RIGHT = ["ArrowLeft"] * 3, ["ArrowRight"] * 3


def scan(watch: Stopwatch, inputs: Inputs) -> None:
    watch.open("Trips", "simulated city")
    watch.upload("Upload", inputs["trips"], "usable trips")
    watch.click("Job: scan", "button", "Scan for fraud", "Review the cases")
    watch.export("Export the scores", "Export CSV")
    for tab in ("Drivers", "Rings"):
        watch.click(f"Tab {tab}", "tab", tab)
    review(watch, "Minutes into")
    watch.press("Time slider", watch.find("slider", "Minutes into"), *THRICE_RIGHT)
    watch.export("Export a case", "Export case")
    watch.click("Open the queue", "button", "Queue")
    watch.page.keyboard.press("Escape")
    watch.click("The driver's profile", "link", "Profile of driver")


def review(watch: Stopwatch, shown: str) -> None:
    watch.click("Open the desk", "button", "Review the cases", shown)
    watch.page.get_by_placeholder("Your name").fill("Ana")
    watch.page.get_by_role("heading", level=3).click()
    for key in "fflfu":
        watch.find("button", "Fraud").click(trial=True)  # Until the desk takes a verdict.
        watch.press("Verdict to next case", watch.page.locator("body"), key)


def similarity(watch: Stopwatch, _inputs: Inputs) -> None:
    watch.open("Nearest", "shared cells")
    watch.enter("Another trip", watch.find("textbox", "Trip id"), "T000101", "T002002", "T013003")
    watch.open("Tuning", "Estimated from")
    watch.press("Hash table slider", watch.find("slider", "Hash tables"), *THRICE_LEFT)
    watch.press("Cell size slider", watch.find("slider", "Cell size"), "ArrowRight")
    watch.click("Tab Largest buckets", "tab", "Largest buckets")
    watch.step("Tab Sweep", watch.find("tab", "Sweep").click, "Run the sweep", reruns=False)
    watch.click("Job: sweep", "button", "Run the sweep", "Apply it")
    watch.press("Similarity slider", watch.find("slider", "Lowest similarity"), *["PageUp"] * 3)
    watch.click("Job: list the pairs", "button", "List the pairs", "shared cells")
    watch.tick_rows("Another pair", 1, 2, 3)
    watch.export("Export the pairs", "Export CSV")
    watch.press("Threshold slider", watch.find("slider", "Lowest similarity"), *THRICE_RIGHT)


def payments(watch: Stopwatch, inputs: Inputs) -> None:
    watch.open("Payments", "simulated payments")
    watch.upload("Upload", inputs["payments"], "Train a model")
    watch.click("Job: train", "button", "Train a model", "What drives the model")
    watch.click("Tab What if", "tab", "What if")
    watch.enter("Another amount", watch.find("spinbutton", "amount"), "900", "20", "500")
    watch.click("Tab Training", "tab", "Training")
    watch.click("Tab Threshold", "tab", "Threshold")
    watch.press("Threshold slider", watch.find("slider", "Raise an alert"), *THRICE_LEFT)
    watch.export("Export the model", "Download the model")
    watch.click("Job: score", "button", "Score these", "Review the cases")
    watch.export("Export the scores", "Export CSV")
    review(watch, "A larger dot")


def apps(watch: Stopwatch, inputs: Inputs) -> None:
    watch.open("Apps", "sample finance apps")
    watch.upload("Upload", inputs["apps"], "Kept:")
    watch.click("Job: find concepts", "button", "Find concepts", "Click a point")
    for view in ("Topics", "Misfits", "Concepts"):
        watch.click(f"View {view}", "radio", view)
    watch.tick_rows("Another concept", 2, 4, 6)
    watch.click("View Search", "radio", "Search")
    watch.enter("A search", watch.find("textbox", "A word"), "offline maps", "chess", "budget")
    watch.click("View Map", "radio", "Map")
    for view, button, shown in (
        ("Clones", "Find clones", "of their words or more"),
        ("Word vectors", "Train word vectors", "Words like"),
    ):
        watch.find("radio", view).click()
        watch.click(f"Job: {button.lower()}", "button", button, shown)
    watch.enter("Another word", watch.find("textbox", "Words like"), "music", "password", "map")
    watch.export("Export document vectors", "Document vectors")


def recommend(watch: Stopwatch, inputs: Inputs) -> None:
    watch.open("Recommend", "simulated video service")
    watch.upload("Upload the log", inputs["log"], "Train and recommend")
    watch.upload("Upload the users", inputs["users"], "occupation", box=1)
    watch.upload("Upload the items", inputs["items"], "Title", box=2)
    watch.click("Job: train and recommend", "button", "Train and recommend", "On the list")
    watch.enter("A longer list", watch.find("spinbutton", "Top"), "11", "12", "13")
    watch.export("Export all lists", "Export all")
    watch.click("Describe a user", "radio", "Describe one")
    watch.enter("Another age", watch.find("spinbutton", "Age"), "15", "40", "70")
    for tab in ("Rules", "Quality"):
        watch.click(f"Tab {tab}", "tab", tab)


def housekeeping(watch: Stopwatch, _inputs: Inputs) -> None:
    watch.open("Engine", "Connected")
    watch.open("Storage", "Free on the disk")
    watch.open("Home", "See it work")


TOURS: dict[str, Callable[[Stopwatch, Inputs], None]] = {
    tour.__name__: tour for tour in (scan, similarity, payments, apps, recommend, housekeeping)
}
"""`similarity` works on the trips that `scan` has uploaded."""
