"""Every setting, declared once. Nothing here imports a numerical library, so `--help` is quick."""

from retrace.settings import cases, payments, reading, recommend, similarity, text, trips
from retrace.settings.base import Setting, Settings

__all__ = ["cases", "payments", "reading", "recommend", "similarity", "text", "trips"]


def all_declared() -> dict[str, Setting]:
    """Every setting by its name. Where two classes share a name, the first one's stands."""
    kinds = reversed(Settings.__subclasses__())
    return {name: declared for kind in kinds for name, declared in kind.declared().items()}
