"""Spots a column that was filled in after the verdict, and so gives the label away."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.learn.evaluation import Ranking

FEWEST_PER_CLASS = 20
FEWEST_PER_VALUE = 5
PURE = 0.99
TELLING_SHARE_OF_FRAUDS = 0.5
PERFECT_AUC = 0.999
FEW_VALUES = 50


def gives_label_away(column: pa.Array, is_fraud: np.ndarray, weights: np.ndarray) -> bool:
    """Either some values occur with fraud alone and cover half of it, or one cut parts the classes.

    A number that is merely strong, with fraud alone in its far tail, is neither.
    """
    if np.bincount(is_fraud, minlength=2).min() < FEWEST_PER_CLASS:
        return False
    codes = column.dictionary_encode("encode").indices.to_numpy()
    if _marks_fraud(codes, is_fraud, weights):
        return True
    # A refund or a case number differs from row to row. What tells is that there is one.
    if codes.max() > FEW_VALUES:
        usual = np.bincount(codes[~is_fraud]).argmax()
        if _marks_fraud((codes != usual).astype(int), is_fraud, weights):
            return True
    if column.type == pa.string():
        return False
    scores = pc.fill_null(column, -np.inf).to_numpy()
    return abs(Ranking.of(scores, is_fraud, weights).auc - 0.5) >= PERFECT_AUC - 0.5


def _marks_fraud(codes: np.ndarray, is_fraud: np.ndarray, weights: np.ndarray) -> bool:
    frauds, rows = np.bincount(codes, weights * is_fraud), np.bincount(codes, weights)
    telling = (frauds >= PURE * rows) & (np.bincount(codes) >= FEWEST_PER_VALUE)
    return frauds[telling].sum() >= TELLING_SHARE_OF_FRAUDS * frauds.sum()
