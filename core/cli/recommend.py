"""`retrace recommend`"""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from core.cli.common import (
    check_output,
    progress_to_stderr,
    read_input,
    remembered,
    say,
    say_findings,
    settings_from,
    spelling_from,
    write,
)
from core.cli.in_place import reads_in_place
from core.engine.places import Place
from core.engine.sampled import in_sight
from core.engine.session import Engine
from core.files.raw import RawTable
from core.files.tables import read_path
from core.recommend.reading import Reading
from core.recommend.roles import LOG_ROLES, ROLES
from core.recommend.rules import read_rules
from core.recommend.run import KIND, RecommendRun, recommend_all
from core.recommend.settings import Settings
from core.recommend.sources import Sources
from core.workspace.store import Workspace


def recommend(options: Namespace) -> None:
    settings = settings_from(options, Settings)
    engine, workspace, out = Engine(options.spark), Workspace(options.workspace), options.out
    check_output(out, [*options.files, options.users], [options.items, options.rules], engine)
    engine.warm_up()
    given = options.files[0] if reads_in_place(options) else read_input(options.files, options)
    users, items = (_open_other(name, options) for name in (options.users, options.items))
    rules = options.rules and read_path(options.rules, options.encoding)
    sources = Sources.of(given, users, items, engine)
    with ExitStack() as stack:
        with remembered(options, KIND, in_sight(sources.log), LOG_ROLES) as options:
            log = stack.enter_context(sources.opened(_reading(options), engine))
        say(log.summary)
        say_findings(log.findings)
        checked = read_rules(rules.table, log.users, log.items) if rules else ()
        place = out if isinstance(out, Place) else None
        run = recommend_all(log, checked, settings, engine, workspace, progress_to_stderr(), place)
    if run.extent:
        say(run.extent)
    else:
        write(run.recommendations(), "recommendations", out)
    _report(run)


def _open_other(name: Path | Place | None, options: Namespace) -> RawTable | Place | None:
    """The separator, header and sheet that were given describe the log alone."""
    return read_path(name, options.encoding) if isinstance(name, Path) else name


def _reading(options: Namespace) -> Reading:
    roles = {role: name for role in ROLES if (name := getattr(options, role)) is not None}
    return Reading(roles, options.attribute, spelling_from(options), options.liked_from)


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
