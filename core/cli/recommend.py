"""`retrace recommend`"""

from argparse import Namespace
from pathlib import Path

from core.cli.common import (
    progress_to_stderr,
    read_input,
    remembered,
    say,
    say_rejected,
    settings_from,
    spelling_from,
    write,
)
from core.engine.session import Engine
from core.files import export
from core.files.raw import RawTable
from core.files.tables import read_path
from core.recommend.reading import Reading, read_log
from core.recommend.roles import LOG_ROLES, ROLES
from core.recommend.rules import read_rules
from core.recommend.run import KIND, RecommendRun, recommend_all
from core.recommend.settings import Settings
from core.workspace.store import Workspace


def recommend(options: Namespace) -> None:
    settings = settings_from(options, Settings)
    others = [options.users, options.items, options.rules]
    export.check_destination(options.out, [*options.files, *filter(None, others)])
    engine = Engine(options.spark)
    engine.warm_up()
    raw = read_input(options.files, options)
    users, items, rules = (_read_other(path, options) for path in others)
    with remembered(options, KIND, raw, LOG_ROLES) as options:
        roles = {role: name for role in ROLES if (name := getattr(options, role)) is not None}
        reading = Reading(roles, options.attribute, spelling_from(options), options.liked_from)
        log = read_log(raw, users, items, reading)
    say(log.summary)
    say_rejected(log.rejected)
    checked = read_rules(rules.table, log.users, log.items) if rules else ()
    workspace = Workspace(options.workspace)
    run = recommend_all(log, checked, settings, engine, workspace, progress_to_stderr())
    write(run.recommendations(), "recommendations", options.out)
    _report(run)


def _read_other(path: Path | None, options: Namespace) -> RawTable | None:
    """The separator, header and sheet that were given describe the log alone."""
    return read_path(path, options.encoding) if path else None


def _report(run: RecommendRun) -> None:
    if short := run.stored.facts["short"]:
        say(f"Lists that are short or empty, since too few items are unseen and allowed: {short:,}")
    say(run.meaning)
    if figures := run.evaluation:
        heading = f"Held out, top 10 of {figures['lists']:,} lists"
        print(f"{heading:<36}{'Model':>8}{'Popular':>9}")
        for name, ours in figures["model"].items():
            print(f"{name:<36}{ours:8.3f}{figures['popularity'][name]:9.3f}")
    if run.doubt:
        say(run.doubt)
