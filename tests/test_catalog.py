import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kubeshim.catalog import REPAIRS

ROOT = Path(__file__).parents[1]

NEW_REPAIR = """
from kubeshim.record import Repair, Stage

async def repair(call, send):
    return await send(call)

RECORD = Repair(name="brand-new", summary="done", lasting_fix="Do it.", step=repair, stage=Stage.PATCH, rank=1)
"""


def test_each_repair_has_its_row_in_the_docs():
    rows = re.findall(r"^\| `([a-z0-9-]+)` \|", (ROOT / "docs/repairs.md").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(REPAIRS)


@pytest.mark.programs
def test_a_new_module_is_all_that_a_repair_needs(tmp_path):
    shutil.copytree(ROOT / "kubeshim", tmp_path / "kubeshim")
    (tmp_path / "kubeshim/repairs/brand_new.py").write_text(NEW_REPAIR)
    (tmp_path / "config.yaml").write_text("version: 1\nrepairs: [{disable: [brand-new]}]\n")

    def kubeshim(*arguments):
        command = [sys.executable, "-m", "kubeshim", *arguments]
        environ = os.environ | {"COLUMNS": "2000", "KUBECONFIG": str(tmp_path / "none")}
        done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)
        return done.stdout + done.stderr

    listed = [line.split()[0] for line in kubeshim("repairs").splitlines()]
    assert listed.index("old-discovery") < listed.index("brand-new") < listed.index("patch-type")
    assert "brand-new" in kubeshim("run", "--help")
    assert "brand-new" in kubeshim("run", "--disable", "brand-nwe", "--", "true")
    assert "brand-new" not in kubeshim("run", "--config", "config.yaml", "--", "true")
