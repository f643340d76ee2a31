"""Finding the profile that a user names."""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from kubeshim.clients.java_releases import fabric8_series
from kubeshim.clients.profile import Profile
from kubeshim.clients.shipped import shipped_names, shipped_profile
from kubeshim.errors import UserError
lazy from kubeshim.clients.files import read_profile


def load_profile(name_or_file: str, folder: Path = Path()) -> Profile:
    """Take a shipped name (kubernetes-23.3.0, kubernetes==23.3.0 or 23.3.0), else a file relative to the folder."""
    name = re.sub(r"^(?=\d)", "kubernetes-", name_or_file).replace("==", "-").replace("-asyncio", "_asyncio")
    if name in shipped_names():
        return shipped_profile(name)
    if (fabric8 := re.fullmatch(r"fabric8-([\d.]+)", name)) and (series := fabric8_series(fabric8[1])):
        return series
    path = folder / os.path.expanduser(name_or_file)
    if name_or_file and os.path.exists(path):
        return read_profile(path)
    fix = "`kubeshim profile list` names the shipped ones"
    if meant := get_close_matches(name[:100], shipped_names(), 1, 0.8):
        fix = f"did you mean {meant[0]}?"
    raise UserError(f"{name_or_file!r} is neither a shipped profile nor a file; {fix}")
