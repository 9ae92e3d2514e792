"""The kernel that Spark runs: shortlist each suspect's possible sources, and weigh them."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.arrays.jit import compiled
from retrace.lsh.blocks import Task
from retrace.trips.detectors.replay.agreement import describe_agreement
from retrace.trips.detectors.replay.pair import pair_of
from retrace.trips.detectors.replay.patterns import MAX_SHIFT_M
from retrace.trips.detectors.replay.roads import Roads
from retrace.trips.detectors.replay.shared_points import Landmarks
from retrace.trips.detectors.replay.shortlists import Search, Sources
from retrace.trips.detectors.replay.suspects import Suspects
from retrace.trips.detectors.replay.weighing import weigh
from retrace.trips.scan.projection import Projection, comparable, time_order
from retrace.trips.tracks import Shortlist, Tracks, X, Y, copy_tracks, moves_enough

# A source is weighed if its prefilter score, with twice the off-road evidence, reaches this.
# For a trace that keeps to the roads, only the first of each shortlist is.
WORTH_WEIGHING = 1.0
WORTH_REPORTING = 3.0
STRIP_M = 100
FINDINGS = 5  # The columns from `evidence` to `timing`.
MATCHES = pa.schema(
    {
        "suspect": pa.int64(),
        "source": pa.int64(),
        "evidence": pa.float64(),
        "level": pa.int8(),
        "exact": pa.bool_(),
        "forks": pa.bool_(),
        "timing": pa.float64(),
        "east_m": pa.float32(),
        "north_m": pa.float32(),
        "rivals": pa.int64(),
        "landmarks": pa.bool_(),
    }
)
WEIGHED = MATCHES.remove(MATCHES.get_field_index("landmarks"))
NO_MATCH = WEIGHED.empty_table()


def for_search(projection: Projection, also_judged: np.ndarray, trips: pa.Table) -> pa.Table:
    """The columns that the search reads, and the span of latitude where each trip can match."""
    trips = comparable(trips)
    region, tracks = projection.region_of(trips), projection.tracks_of(trips)
    offsets, fixes = tracks
    low, high = (
        (region << 32) + (edge.reduceat(fixes[:, Y], offsets[:-1]) + margin).astype(int)
        for edge, margin in ((np.minimum, -MAX_SHIFT_M / 2), (np.maximum, MAX_SHIFT_M / 2))
    )
    judged = trips["is_suspect"].to_numpy() | np.isin(trips["row"].to_numpy(), also_judged)
    follows_new = trips["follows_new"].to_numpy() & ~judged
    moves = (judged | follows_new).any() and moves_enough(tracks)
    columns = {name: trips[name] for name in ("row", "order_ms", "arrival", "is_new")} | {
        "region": region,
        "judged": judged & moves,
        "follows_new": follows_new & moves,
        "fixes": ragged.Ragged(3 * offsets, fixes.ravel()).to_arrow(),
    }
    return pa.table(columns | {"low": low, "high": high, "strip": low // STRIP_M})


def match_block(rows: pa.Table, task: Task) -> pa.Table:
    """`rivals` stands once for each suspect, so that it adds up over tasks."""
    order, sides = time_order(rows), task.sides(rows)
    region, found = rows["region"].to_numpy()[order], [MATCHES.empty_table()]
    for number in np.unique(region):
        here = order[region == number]
        row, judged, follows_new, is_new = (
            rows[name].to_numpy()[here] for name in ("row", "judged", "follows_new", "is_new")
        )
        mine = (np.arange(len(row)) % task.shares == task.share) & (judged | follows_new)
        if not mine.any():
            continue
        tracks = tracks_at(rows["fixes"], here)
        search = Search(tracks, Roads().judge(tracks, mine), np.arange(len(row)), task.threads)
        everyone = np.ones(len(row), bool)
        halves = [everyone] if sides is None else [sides[here], ~sides[here]]
        for suspected, searched in zip(halves, halves[::-1], strict=True):
            # A stored trip is judged again only if one of the new trips looks like its source.
            late = _match(search, mine & suspected & follows_new, searched & is_new)
            again = np.isin(np.arange(len(row)), late["suspect"].to_numpy())
            matches = _match(search, mine & suspected & (judged | again), searched)
            ranks = [column.to_numpy() for column in matches.columns[:2]]
            columns = [row[ranks[0]], row[ranks[1]], *matches.columns[2:]]
            landmarks = Landmarks.of(tracks).are_reported_by(tracks.take(ranks[0]))
            found.append(pa.table([*columns, landmarks], schema=MATCHES))
    return pa.concat_tables(found)


def tracks_at(column: pa.ChunkedArray, positions: np.ndarray) -> Tracks:
    """Arrow's own `take` would first join the chunks, and so hold every fix once more."""
    sizes = pc.list_value_length(column).to_numpy()[positions] // 3
    tracks = Tracks(ragged.offsets_of(sizes), np.empty((sizes.sum(), 3), np.float32))
    places, first = np.full(len(column), -1), 0
    places[positions] = np.arange(len(positions))
    for chunk in column.chunks:
        theirs, first = places[first : first + len(chunk)], first + len(chunk)
        if len(wanted := np.flatnonzero(theirs >= 0)):
            offsets, values = ragged.from_arrow(chunk)
            copy_tracks(Tracks(offsets // 3, values.reshape(-1, 3)), wanted, tracks, theirs[wanted])
    return tracks


def _match(search: Search, is_suspect: np.ndarray, is_source: np.ndarray) -> pa.Table:
    suspects, ranks = np.flatnonzero(is_suspect), np.flatnonzero(is_source)
    if not (len(suspects) and len(ranks)):
        return NO_MATCH
    sources = Sources(search.tracks, ranks, search.threads)
    return weigh_shortlists(search, suspects, sources, search.shortlists(suspects, sources))


def weigh_shortlists(
    search: Search, suspects: np.ndarray, sources: Sources, shortlists: list[Shortlist]
) -> pa.Table:
    """The matches of the suspects that have a good one, by position and without `landmarks`."""
    weigh_some = partial(_weigh_some, sources.tracks, shortlists, suspects)
    return pa.concat_tables(search.each_chunk(suspects, weigh_some))


def _weigh_some(
    tracks: Tracks,
    shortlists: list[Shortlist],
    everyone: np.ndarray,
    suspects: Suspects,
    positions: np.ndarray,
) -> pa.Table:
    listed, scores, shifts = (
        np.hstack([best[part][positions] for best in shortlists]) for part in range(3)
    )
    findings = np.zeros((*listed.shape, FINDINGS))
    evidence = findings[..., 0]
    evidence[:] = -np.inf

    def weigh_where(chosen: np.ndarray) -> None:
        at = np.nonzero(chosen)
        findings[at] = _weigh_all(tracks, suspects, at[0].copy(), listed[at], shifts[at])
        evidence[at] += suspects.off_road.evidence[at[0]]

    doubt = suspects.off_road.doubt[:, None]
    is_first = np.concatenate([np.arange(best.scores.shape[1]) == 0 for best in shortlists])
    promising = (scores + 2 * doubt >= WORTH_WEIGHING) & (is_first | (doubt > 0))
    weigh_where(promising)
    # The other trips on a suspect's road show the analyst what honest looks like.
    reported = (evidence.max(axis=1) > WORTH_REPORTING)[:, None] & (listed >= 0)
    if not reported.any():
        return NO_MATCH
    weigh_where(reported & ~promising)
    suspect, place = at = np.nonzero(reported)
    rivals = np.sum([best.rivals[positions[suspect]] for best in shortlists], axis=0)
    rivals *= np.diff(suspect, prepend=-1) > 0
    columns = [everyone[positions[suspect]], listed[at], *findings[at].T, *shifts[suspect, place].T]
    return pa.table([*columns, rivals], WEIGHED.names).cast(WEIGHED)


@compiled
def _weigh_all(
    tracks: Tracks, judged: Suspects, suspects: np.ndarray, sources: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """For each pair, its evidence. If that is high, also what `describe_agreement` gives."""
    findings = np.zeros((len(suspects), FINDINGS))
    mine, points = judged.tracks, judged.points
    for number, row in enumerate(findings):
        suspect, source = suspects[number], sources[number]
        pair = pair_of(
            tracks.fixes[tracks.offsets[source] : tracks.offsets[source + 1]],
            mine.fixes[mine.offsets[suspect] : mine.offsets[suspect + 1]],
            points.fixes[points.offsets[suspect] : points.offsets[suspect + 1]],
        )
        guess = np.float64(shifts[number, X]), np.float64(shifts[number, Y])
        row[0], east_m, north_m, source_s = weigh(pair, *guess)
        if row[0] > WORTH_REPORTING:
            row[1], row[2], row[3], row[4] = describe_agreement(pair, east_m, north_m, source_s)
    return findings
