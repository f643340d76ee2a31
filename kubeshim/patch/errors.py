"""How a patch fails."""


class BadPatch(Exception):
    """A patch that the server would not apply either. The repair that evaluated it refuses it in its own name.

    The message never quotes a value, which may be secret.
    """

    def __init__(self, cause: str, code: int = 422) -> None:
        super().__init__(f"the patch does not apply to the object: {cause}")
        self.code = code
