import pytest

from kubeshim.lab.releases import client_python
from tests.support.commands import kubeshim


@pytest.fixture(scope="module")
def python_with_pykube():
    return client_python("23.6.0", "pykube-ng")


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--package", "pykube"], 0), (["--package", "kubernetes"], 1)])
def test_another_client_is_no_problem_unless_the_official_one_was_asked_for(cluster, python_with_pykube, flags, status):
    result = kubeshim("doctor", "--kubeconfig", cluster.kubeconfig, "--python", python_with_pykube, *flags)
    assert result.returncode == status, result.stdout
    assert ("cannot read the models of pykube" in result.stdout) == (status == 0)
