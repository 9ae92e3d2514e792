"""Tries recipes on held-out rows, and fits the chosen one again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from retrace.arrays.blas import one_blas_thread
from retrace.engine.batches import in_threads
from retrace.learn.calibration import Calibration
from retrace.learn.evaluation import Ranking
from retrace.learn.examples import Examples
from retrace.learn.linear import Linear, LinearRecipe, Regression
from retrace.learn.trees import TreeRecipe, Trees, grow

Recipe = LinearRecipe | TreeRecipe
LINEAR_GRID = [
    LinearRecipe(regularisation, elastic_net)
    for regularisation in (0.01, 0.1, 1.0)
    for elastic_net in (0.0, 0.5, 1.0)
]
TREE_GRID = [TreeRecipe(3), TreeRecipe(5)]
LINEAR_ROWS_PER_CLASS = 10_000


@dataclass(frozen=True)
class Trial:
    """A recipe's model, and how it did on the validation rows."""

    recipe: Recipe
    scorer: Linear | Trees
    calibration: Calibration
    log_loss: float
    auc: float
    average_precision: float

    def summary(self) -> dict[str, str | float]:
        figures = ("log_loss", "auc", "average_precision")
        return {"recipe": str(self.recipe)} | {name: getattr(self, name) for name in figures}


@one_blas_thread()
def search(
    recipes: Sequence[Recipe],
    train: Examples,
    validation: Examples,
    on_step: Callable[[str], None],
) -> list[Trial]:
    """The best first, by calibrated log loss: with few positives it is steadier than a ranking."""
    if any(isinstance(recipe, LinearRecipe) for recipe in recipes):
        regression = Regression.of(train.thinned(LINEAR_ROWS_PER_CLASS))

    def try_recipe(recipe: Recipe) -> Trial:
        on_step("Trying models")
        if isinstance(recipe, TreeRecipe):
            return _judge(*grow(recipe, train, validation), validation)
        return _judge(recipe, regression.fit(recipe), validation)

    return sorted(in_threads(try_recipe, recipes), key=lambda trial: trial.log_loss)


@one_blas_thread()
def fit(recipe: Recipe, examples: Examples) -> Linear | Trees:
    if isinstance(recipe, TreeRecipe):
        return grow(recipe, examples)[1]
    return Regression.of(examples.thinned(5 * LINEAR_ROWS_PER_CLASS)).fit(recipe)


def _judge(recipe: Recipe, scorer: Linear | Trees, validation: Examples) -> Trial:
    scored = scorer.margins(validation.matrix), validation.labels, validation.weights
    calibration, ranking = Calibration.fit(*scored), Ranking.of(*scored)
    loss = calibration.log_loss(*scored)
    return Trial(recipe, scorer, calibration, loss, ranking.auc, ranking.average_precision)
