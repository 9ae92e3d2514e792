"""Learns from verdicts how far to trust each detector, if that orders a fleet's cases better."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from retrace.cases.verdicts import FRAUD, LEGITIMATE

FEWEST_OF_EACH, MOST_VERDICTS = 20, 5_000
FOLDS, RESAMPLES = 5, 200
SURE_SHARE = 0.95
"""The learnt order must be the better one in this share of resamples of the held-out verdicts."""
SCORE = "score_"
LEAST = 1e-3


@dataclass(frozen=True)
class Weighing:
    chances: pd.Series
    """Each case's chance of being confirmed: the learnt one, or else its fraud probability."""
    report: str
    """Which order is used, and why."""


def weigh(cases: pd.DataFrame) -> Weighing:
    """`cases` have their verdicts. Those of one driver are held out together."""
    decided = cases[cases.verdict.isin([FRAUD, LEGITIMATE])].sort_values("seen")[-MOST_VERDICTS:]
    is_fraud = (decided.verdict == FRAUD).to_numpy()
    groups = pd.factorize(decided.driver_id.fillna(decided.index.to_series()))[0]
    if min(len(set(groups[is_fraud])), len(set(groups[~is_fraud]))) < FEWEST_OF_EACH:
        needed = f"{FEWEST_OF_EACH} drivers or payments each way"
        return Weighing(
            cases.probability, f"The detectors are weighed once verdicts cover {needed}."
        )

    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    features, model = _features(cases), LogisticRegression(max_iter=500)
    known, folds = (
        features.loc[decided.index],
        StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0),
    )
    held_out = cross_val_predict(
        model, known, is_fraud, groups=groups, cv=folds, method="predict_proba"
    )
    counts = np.random.default_rng(0).poisson(size=(RESAMPLES, groups.max() + 1))[:, groups]
    counts[0] = 1
    default, learnt = (
        _aucs(it, is_fraud, counts) for it in (decided.probability.to_numpy(), held_out[:, 1])
    )
    figures = (
        f"On {len(decided):,} held-out verdicts, weights learnt from the others give an AUC of "
        f"{learnt[0]:.2f}, and the fraud probability {default[0]:.2f}."
    )
    if np.mean(learnt > default) < SURE_SHARE:
        return Weighing(cases.probability, f"{figures} That is no sure gain, so they are not used.")
    chances = model.fit(known, is_fraud).predict_proba(features)[:, 1]
    return Weighing(pd.Series(chances, cases.index), f"{figures} So they order the queue.")


def _features(cases: pd.DataFrame) -> pd.DataFrame:
    """The case's own log-odds, and for each detector whether it spoke, and its log-odds."""
    scores = cases.filter(regex=f"^{SCORE}").assign(case=cases.probability).clip(LEAST, 1 - LEAST)
    log_odds = np.log(scores / (1 - scores))
    return log_odds.fillna(0).join(scores.notna().add_suffix(" spoke"))


def _aucs(scores: np.ndarray, is_fraud: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The AUC under each row of weights. Equal scores count half."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    frauds, honest = (
        np.add.reduceat((counts * it)[:, order], starts, axis=1) for it in (is_fraud, ~is_fraud)
    )
    beaten = honest.cumsum(axis=1) - honest / 2
    return (frauds * beaten).sum(axis=1) / np.maximum(1, frauds.sum(axis=1) * honest.sum(axis=1))
