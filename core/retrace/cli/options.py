"""Derives a command's options from the settings classes that its function takes."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from cyclopts import Group, Parameter

from retrace import Workspace
from retrace.cli.bad_rows import listing_bad_rows
from retrace.settings.base import Setting, Settings
from retrace.settings.reading import ReadOptions

Summary = dict[str, Any]
"""What `--json` prints."""
PLAIN = Parameter(negative=(), json_list=False, json_dict=False)
Files = Annotated[
    list[str],
    Parameter(
        "FILE",
        help="Files or folders, or a URL or table:NAME that Spark reads.",
    ),
]
Out = Annotated[
    str, Parameter(help="A .csv or .parquet file, a URL with such a name, or table:NAME.")
]
OutFolder = Annotated[str, Parameter(help="A folder, the URL of one, or table:NAME.")]
BAD_ROWS = inspect.Parameter(
    "bad_rows",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[Path | None, Parameter(help="List what cleaning met, by file and line.")],
)


@dataclass(frozen=True)
class Session:
    """What the options for every command come to."""

    workspace: Workspace
    as_json: bool

    def print(self, *cells: object) -> None:
        """To standard output, unless that is kept for JSON."""
        if not self.as_json:
            print(*cells, sep="\t")


@dataclass(frozen=True)
class Without:
    """In `Annotated`, names the settings that a command has no use for."""

    names: Collection[str]


def option_name(name: str, declared: Setting | None = None) -> str:
    return "--" + ((declared and declared.option) or name.replace("_", "-"))


def command(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function with a keyword for each setting, in place of each settings class that it takes.

    Its first parameter, the session, is left out of the signature, and passed by the caller.
    """
    _, *parameters = inspect.signature(function).parameters.values()
    own, derived, classes = [], [], {}
    for parameter in parameters:
        kind, *marks = (
            get_args(parameter.annotation)
            if get_origin(parameter.annotation) is Annotated
            else [parameter.annotation]
        )
        if not (isinstance(kind, type) and issubclass(kind, Settings)):
            own.append(parameter)
            continue
        names = [name for name in kind.declared() if not marks or name not in marks[0].names]
        classes[parameter.name] = kind, names
        group = Group(parameter.name.capitalize(), sort_key=len(classes))
        derived += [_parameter(kind, name, group) for name in names]

    if any(kind is ReadOptions for kind, _ in classes.values()):
        own.append(BAD_ROWS)

    @functools.wraps(function)
    def call(session: Session, *arguments: Any, **options: Any) -> Any:
        for name, (kind, names) in classes.items():
            options[name] = kind(**{each: options.pop(each) for each in names if each in options})
        if not (bad_rows := options.pop(BAD_ROWS.name, None)):
            return function(session, *arguments, **options)
        with listing_bad_rows(bad_rows, session.workspace, [*arguments, *options.values()]):
            return function(session, *arguments, **options)

    vars(call)["__signature__"] = inspect.Signature(own + derived)
    call.__annotations__ = {each.name: each.annotation for each in own + derived}
    del vars(call)["__wrapped__"]
    return call


def _parameter(kind: type[Settings], name: str, group: Group) -> inspect.Parameter:
    declared, default = kind.declared()[name], getattr(kind, name)
    annotation = get_type_hints(kind)[name]
    if declared.choices:
        annotation = Literal[tuple(declared.choices)] | None
    meaning = declared.help or f"{declared.label}."
    if declared.aliases:
        meaning = f"The column for: {declared.label}. It is guessed unless named; '' means none."
    option = option_name(name, declared)
    names: dict[str, Any] = {"name": option}
    if default is True:  # The option turns it off.
        names = {"name": f"--{name}", "negative_bool": (), "negative": option}
    elif annotation == bool | None:
        names["negative"] = f"--no-{name}"
    details = Parameter(
        **names,
        help=meaning,
        group=group,
        consume_multiple=declared.many or None,
        show_default=not (default in (None, ()) or isinstance(default, bool)),
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[annotation, details],
    )
