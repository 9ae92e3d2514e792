"""Puts an invented trace beside the fleet's driving at the same places, in words and numbers."""

from collections.abc import Iterator

import numpy as np

from retrace.trips.detectors.forgery.judging import Account
from retrace.trips.detectors.forgery.steps import Steps
from retrace.trips.detectors.invented.usual_speeds import Local
from retrace.trips.tracks import SECONDS

INVENTED = "Invented trace"
CHART_POINTS = 120
KNOWN_STEPS = 3
SLOW_M_S, STANDING_M_S, STEADY = 4.0, 1.0, 0.1


def steady_shares(steps: Steps) -> np.ndarray:
    """For each trip, the share of its steps with a speed within a tenth of the last one's."""
    speeds = steps.speeds_m_s
    is_steady = abs(speeds - steps.before(speeds)) < STEADY * speeds
    return steps.total(is_steady & steps.is_moving) / np.maximum(1, steps.counts - 1)


def standing_shares(steps: Steps) -> np.ndarray:
    standing_s = steps.total(steps.gaps_s * (steps.speeds_m_s < STANDING_M_S))
    return standing_s / np.maximum(1, steps.total(steps.gaps_s))


def accounts_of(
    steps: Steps, local: Local, usual: dict[str, float], is_planned: np.ndarray
) -> Iterator[Account]:
    """`usual` has the fleet's mean shares."""
    fleet_m_s = np.where(local.support >= KNOWN_STEPS, local.middle**2, np.nan)
    seconds = steps.recordings.tracks.fixes[steps.end_fixes, SECONDS] - steps.gaps_s / 2
    steady, standing = steady_shares(steps), standing_shares(steps)
    for trip in range(len(steps.counts)):
        part = steps.of_trip(trip)
        own, fleet = steps.speeds_m_s[part], fleet_m_s[part]
        is_slow = fleet < SLOW_M_S
        shown = slice(None, None, len(own) // CHART_POINTS + 1)
        facts = {
            "steady": float(steady[trip]),
            "standing": float(standing[trip]),
            "slow_places": float(is_slow.sum()),
            "driven_through": float((is_slow & (own > np.maximum(SLOW_M_S, 2 * fleet))).sum()),
            "known": float(np.mean(~np.isnan(fleet))),
        } | usual
        lists = {
            "chart_s": seconds[part][shown].tolist(),
            "own_m_s": own[shown].tolist(),
            "fleet_m_s": fleet[shown].tolist(),
        }
        yield Account(_reason(facts, bool(is_planned[trip])), {**facts, **lists})


def _reason(facts: dict[str, float], is_planned: bool) -> str:
    sentences = [f"{INVENTED}: its speeds fit a simulator far better than this fleet's cars."]
    if is_planned:
        sentences.append(
            "Its fixes come at uneven times but at one speed, as a route planner's do."
        )
    if facts["steady"] > 1.5 * facts["usual_steady"]:
        sentences.append(
            f"It holds its speed on {facts['steady']:.0%} of its steps, "
            f"against {facts['usual_steady']:.0%} for the fleet."
        )
    if not facts["standing"]:
        sentences.append("It never stops.")
    if facts["driven_through"] > 1:
        places = f"{facts['driven_through']:.0f} places"
        sentences.append(f"It drives straight through {places} where other cars crawl or wait.")
    return " ".join(sentences)
