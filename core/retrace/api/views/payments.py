"""What describes a payments model or a scoring: layout, evaluation, reasons and charts."""

from retrace.learn import figures as model_figures
from retrace.learn.figures import pull_bars
from retrace.payments import figures
from retrace.payments.evaluation import LIKELY, THRESHOLDS, Evaluation, Outcome, is_dated, moment
from retrace.payments.figures import cost_curve
from retrace.payments.filing import timeline
from retrace.payments.layout import BY_CHOICE, LEAK, Layout, survey
from retrace.payments.reasons import noun
from retrace.payments.roles import guess_columns
from retrace.payments.sample import sample_payments
from retrace.payments.scoring import LOWEST_EXPLAINED, USUAL_THRESHOLD, ScoreRun
from retrace.payments.stored import MODEL, SCORES, FraudModel
from retrace.payments.table import join_customers, own
from retrace.payments.training import model_behind
from retrace.payments.what_if import latest_payment, what_if

__all__ = [
    "BY_CHOICE",
    "LEAK",
    "LIKELY",
    "LOWEST_EXPLAINED",
    "MODEL",
    "SCORES",
    "THRESHOLDS",
    "USUAL_THRESHOLD",
    "Evaluation",
    "FraudModel",
    "Layout",
    "Outcome",
    "ScoreRun",
    "cost_curve",
    "figures",
    "guess_columns",
    "is_dated",
    "join_customers",
    "latest_payment",
    "model_behind",
    "model_figures",
    "moment",
    "noun",
    "own",
    "pull_bars",
    "sample_payments",
    "survey",
    "timeline",
    "what_if",
]
