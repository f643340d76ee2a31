"""Writing files that other processes may be reading."""

import os
import tempfile
from pathlib import Path

from kubeshim.errors import UserError


def write(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace a file all at once."""
    try:
        if path.exists() and not path.is_file():
            # A pipe, or a device such as /dev/null, has to stay what it is.
            path.write_bytes(data)
            return
        target = path.resolve()
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as draft:
            try:
                draft.write(data)
                draft.flush()
                os.fchmod(draft.fileno(), mode)
                os.replace(draft.name, target)
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
