"""Copy the names of the repairs into the config file's schema, from which editors complete them."""

import re
from pathlib import Path

from kubeshim.catalog import REPAIRS

SCHEMA = Path(__file__).parents[1] / "kubeshim/config/schema.json"

if __name__ == "__main__":
    names = ",\n".join(f'        "{name}"' for name in sorted(REPAIRS))
    SCHEMA.write_text(re.sub(r'("title": "repair",\s+"enum": \[)[^\]]*', rf"\1\n{names}\n      ", SCHEMA.read_text()))
