import pytest

from kubeshim.patch.errors import BadPatch
from kubeshim.patch.evaluate import apply_patch
from kubeshim.patch.preconditions import names_a_version, pinned, pinned_patch

PINS = {"resourceVersion": "7", "uid": "u"}
LIVE = {"metadata": PINS, "spec": {"size": 1}, "data": {"a": 1}, "status": {"ready": True}}


@pytest.mark.parametrize(
    ("own", "sent"),
    [
        (None, PINS),
        ({"resourceVersion": "0"}, PINS),
        ({"resourceVersion": "3", "uid": "other"}, {"resourceVersion": "3", "uid": "other"}),
    ],
)
def test_a_write_gains_the_pins_that_it_lacks(own, sent):
    assert pinned(LIVE, {"metadata": own}) == {"metadata": sent}


def test_a_write_that_cannot_be_pinned_is_bad():
    with pytest.raises(BadPatch, match="metadata"):
        pinned(LIVE, {"metadata": ["x"]})


def test_a_pinned_patch_still_applies_after_another_write_so_that_the_server_comes_to_the_pin():
    result = {"metadata": PINS, "spec": {"size": 2}, "status": {"ready": True}}
    patch = pinned_patch(LIVE, result)
    assert apply_patch("json", LIVE, patch) == result
    assert apply_patch("json", {"metadata": {"resourceVersion": "8"}}, patch)["metadata"] == PINS


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ({"metadata": {"resourceVersion": "7"}}, True),
        ({"metadata": {"resourceVersion": "0"}}, False),
        ([{"op": "replace", "path": "/metadata", "value": {}}], True),
        ([{"op": "test", "path": "/metadata/resourceVersion", "value": "7"}], False),
    ],
)
def test_which_writes_name_a_version(body, names):
    assert names_a_version(body) == names
