"""What the user may choose about a sidecar."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kubeshim.api.documents import Object

# A native sidecar is an init container that keeps running, which needs Kubernetes 1.29. A plain one is a container.
Form = Literal["native", "plain"]


@dataclass(frozen=True)
class SidecarOptions:
    """What is left empty gets its default in a new sidecar, and stays as it is in one that is already there."""

    image: str = ""
    form: Form | None = None
    # Options of `kubeshim serve`, such as {"--disable": "self-link"}. An empty value takes the option away.
    flags: Mapping[str, str] = field(default_factory=dict)
    # The text of a config file.
    config: str = ""
    resources: Object = field(default_factory=dict)
    # Leave the user ID to the platform.
    any_user: bool = False
