"""What a repair says about itself. Each module in `kubeshim.repairs` ends with one such record, named RECORD."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from kubeshim.call import Note, Step
from kubeshim.clients.profile import Profile
from kubeshim.schema.shapes import Shape


class Stage(IntEnum):
    """Where a step runs. A request passes the stages from first to last, and its answer from last to first."""

    # Mends the form of a request.
    REQUEST = 1
    # Changes answers other than objects, and sees objects as the client will.
    ANSWER = 2
    # Gives a patch its right type before the view evaluates it.
    PATCH = 3
    # Adds a lens. The lens that is added first is nearest to the server.
    LENS = 4
    # Runs behind the view: it sees the request in the server's terms, and the server's own answer.
    SERVER = 5


@dataclass(frozen=True)
class ServerFacts:
    """What the doctor has learnt of a cluster."""

    # None if the server's release could not be read.
    minor: int | None
    # The names in discovery, such as pods/status.
    resource_names: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Repair:
    # As switches, the config file, summaries, metrics and reports spell it.
    name: str
    # What kubeshim did, as a phrase for a summary.
    summary: str
    # What makes the repair unnecessary, as a sentence.
    lasting_fix: str
    on_by_default: bool = True

    # A repair that is made outside the proxy, such as a job of the import hook, has no step.
    step: Step | None = None
    stage: Stage = Stage.REQUEST
    # Within a stage, steps run by rank and then by name.
    rank: int = 50
    # Whether a GET or a HEAD skips the step. Most requests are reads, and each step that they pass slows them.
    only_for_writes: bool = False

    # How the client fails. The doctor warns of each repair that has a symptom, if `affects` and `occurs_on` hold.
    symptom: str = ""
    # Whether a client release has the fault. A report names the first later release that does not.
    affects: Callable[[Profile], bool] = lambda profile: True
    # Whether the fault shows on this cluster.
    occurs_on: Callable[[Profile, ServerFacts], bool] = lambda profile, server: True
    # Whether the step leaves a client alone unless its User-Agent leads to a profile.
    needs_profile: bool = False
    # Whether a client's model of an object needs the change that was noted. A report prefers this to `affects`.
    model_needs: Callable[[Shape, Note], bool] | None = None
    # How a report begins the sentence that names the release.
    upgrade_advice: str = "Upgrade"
    # A repair is made just in case if the traffic cannot show whether the script uses its result. It then does not fail
    # `report --check`, and this sentence says what to look for in the script.
    look_for: str = ""
