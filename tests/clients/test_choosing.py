"""--profile, and the traits that repairs go by."""

import json
from pathlib import Path

import pytest

from kubeshim.clients import files
from kubeshim.clients.load import load_profile
from kubeshim.clients.traits import Trait
from kubeshim.configure import load_settings
from kubeshim.lab.processes import KUBESHIM, finish

KUBECTL = "kubectl/v1.17.5 (linux/amd64) kubernetes/e0fccaf"


@pytest.mark.parametrize(
    ("user_agent", "profile"),
    [("OpenAPI-Generator/37.0.3/python", "kubernetes-23.3.0"), ("mine/1", "kubernetes-23.3.0"), (KUBECTL, None)],
)
def test_the_chosen_profile_goes_to_every_client_that_is_not_another_library(user_agent, profile):
    client = load_settings(profile="23.3.0").client(user_agent)
    assert (client.profile and client.profile.name) == profile


@pytest.mark.programs
def test_an_unknown_profile_stops_the_run():
    result = finish([*KUBESHIM, "run", "--profile", "kubernetes-23.3", "--", "true"])
    assert result.returncode and "did you mean kubernetes-23.3.0?" in result.stderr


def test_a_profile_of_format_1_gets_the_traits_of_its_release():
    old = load_profile(str(Path(__file__).with_name("profile-format-1.json")))
    assert old.document["format"] == 1
    assert (old.library, old.traits) == ("python", load_profile("23.3.0").traits)
    assert Trait.CHECKS_ENUMS in old.traits


def test_the_schema_of_a_profile_names_every_trait():
    schema = json.loads(Path(files.__file__).with_name("profile.schema.json").read_text())
    assert schema["properties"]["traits"]["items"]["enum"] == sorted(Trait)
