"""The failures that kubeshim explains rather than crashes on."""

# Causes of a refusal that belong to no repair, and cannot be switched off.
LIMIT = "limit"
FAULT = "fault"
UNREACHABLE = "unreachable"
IDENTITY = "identity"
LOOK_UP = "look-up"


class UserError(Exception):
    """Something that the user can put right. The command line prints it as one line."""

    exit_status = 2


class Refusal(Exception):
    """A request that kubeshim will not carry out. The client gets a Status, and nothing is written.

    The message names the field, the cause and the way out. It is logged, so it never quotes a value that may be secret.
    """

    def __init__(self, repair: str, message: str, code: int = 422) -> None:
        super().__init__(message)
        self.repair = repair
        self.code = code
