"""What the tuning lab predicts from its sample, beside what the join then does."""

from functools import partial

from benchmarks.common import CITIES, heading, load, row, timed
from retrace.lsh.banding import Banding
from retrace.lsh.join import JoinPlan, join_block
from retrace.trips.pairs import PairSettings

SETTINGS = [(0.7, Banding(26, 5)), (0.7, Banding(8, 6)), (0.8, Banding(4, 8))]


def main() -> None:
    heading("Predicted (measured)", "City", "Setting", "Recall", "Pairs", "Processor seconds")
    for city in CITIES:
        dataset, plain = load(city), PairSettings()
        estimator, sets = plain.estimator(dataset), plain.sets(dataset.usable)
        thresholds = {threshold for threshold, _ in SETTINGS}
        truth = {low: len(join_block(sets, JoinPlan(low, exact=True))) for low in thresholds}
        for threshold, banding in SETTINGS:
            settings = JoinPlan.by_hand(threshold, banding)
            found, seconds = timed(partial(join_block, sets, settings))
            recall = estimator.recall(settings)
            row(
                city,
                f"{threshold}, {banding}",
                f"{recall:.3f} ({len(found) / truth[threshold]:.3f})",
                f"{estimator.pairs(settings):,} ({len(found):,})",
                f"{estimator.seconds(settings):.2f} ({seconds:.2f})",
            )


if __name__ == "__main__":
    main()
