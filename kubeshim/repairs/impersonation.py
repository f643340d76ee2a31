"""A client that ignores its kubeconfig's `as`. The hook's job of this name and `launch.impersonation` report it."""

from kubeshim.record import Repair

NAME = "impersonation"

RECORD = Repair(
    name=NAME,
    summary="the client ignores `as` in its kubeconfig",
    lasting_fix="Send the Impersonate-User header yourself, or give the script credentials with fewer rights.",
)
