from pages.widgets.common.jobs import follow_job
from pages.widgets.common.locations import offer_location
from pages.widgets.common.runs import run_bar
from pages.widgets.common.text import plain_errors
from pages.widgets.payments.jobs import offer_sample, open_run
from pages.widgets.payments.model import show_model
from pages.widgets.payments.scores import show_scores
from pages.widgets.payments.upload import (
    offer_training,
    offer_training_on_location,
    upload_payments,
)
from retrace.api.views.payments import ScoreRun

PURPOSE = "Train on labelled payments or claims, and give new ones a probability with reasons."
WANTED = "Payments or claims, with a column that says which were fraud"

run_id = run_bar("payments", "Payments", PURPOSE)
with follow_job():
    if run_id:
        with plain_errors():
            run = open_run(run_id)
        show_scores(run) if isinstance(run, ScoreRun) else show_model(run)
    elif raw := upload_payments(WANTED, "train"):
        offer_training(raw)
    else:
        offer_sample("Or train on simulated payments")
        offer_location(offer_training_on_location)
