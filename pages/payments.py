import streamlit as st

from core.fraud.scoring import ScoreRun
from pages.widgets.jobs import KINDS_OF_RUN, follow_job
from pages.widgets.payments.jobs import offer_sample, open_run
from pages.widgets.payments.model import show_model
from pages.widgets.payments.scores import show_scores
from pages.widgets.payments.upload import offer_training, upload_payments
from pages.widgets.runs import run_bar
from pages.widgets.text import plain_errors, titled

run_id, heading = run_bar("payments")
if run_id:
    with plain_errors():
        run = open_run(run_id)
    facts = run.stored.facts
    name = titled(f"{KINDS_OF_RUN['payments'][facts['kind']]} {facts['name']}", facts["simulated"])
    heading.title(name, anchor=False)
    show_scores(run) if isinstance(run, ScoreRun) else show_model(run)
    st.stop()

heading.title("Payments", anchor=False)
follow_job()
if raw := upload_payments("Payments or claims, with a column that says which were fraud", "train"):
    offer_training(raw)
else:
    offer_sample("Or train on simulated payments")
