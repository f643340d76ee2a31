from concurrent.futures import ThreadPoolExecutor

import pytest

from kubeshim.errors import UserError
from kubeshim.lab.cache import cached
from kubeshim.lab.control_plane import ControlPlane


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_callers_at_the_same_time_share_one_build(empty_cache):
    builds = []

    def build(folder):
        builds.append(folder)
        (folder / "file").write_bytes(bytes(5_000_000))

    with ThreadPoolExecutor(8) as pool:
        sizes = pool.map(lambda _: (cached("thing", build) / "file").stat().st_size, range(8))
    assert (len(builds), set(sizes)) == (1, {5_000_000})


def test_an_interrupted_build_starts_again_from_nothing(empty_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", interrupted)
    folder = cached("thing", lambda folder: (folder / "whole").touch())
    assert ((folder / "half").exists(), (folder / "whole").exists()) == (False, True)


@pytest.mark.programs
def test_an_apiserver_that_cannot_start_says_why_and_leaves_no_files():
    cluster = ControlPlane(flags=["--no-such-flag"])
    with pytest.raises(UserError, match="no-such-flag"), cluster:
        pass
    assert not cluster.folder.exists()
