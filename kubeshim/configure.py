"""Settings, from the switches and the config file."""

from collections.abc import Iterable
from pathlib import Path

from kubeshim.catalog import REPAIRS
from kubeshim.clients.load import load_profile
from kubeshim.config.settings import Settings, switches_of
from kubeshim.config.spelling import suggest
from kubeshim.errors import UserError
lazy from kubeshim.config.sections import read_settings


def load_settings(
    path: str | Path | None = None, enable: Iterable[str] = (), disable: Iterable[str] = (), profile: str = ""
) -> Settings:
    """Each item of `enable` and `disable` may name several repairs, with commas or spaces between them."""
    switches = switches_of(_repairs(enable), _repairs(disable))
    chosen = None
    if profile:
        chosen = load_profile(profile)
    if not path:
        return Settings(switches, profile=chosen)
    return read_settings(Path(path), switches, REPAIRS, chosen)


def _repairs(items: Iterable[str]) -> set[str]:
    names = {name for item in items for name in item.replace(",", " ").split()}
    if unknown := names - REPAIRS.keys():
        raise UserError(f"unknown repair {min(unknown)!r}; {suggest(min(unknown), REPAIRS)}")
    return names
