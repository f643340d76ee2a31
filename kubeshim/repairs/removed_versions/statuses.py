"""The successor's Status, retold in the names of the removed version, on which scripts may depend."""

import re

from kubeshim.api.documents import Object, dig
from kubeshim.api.http import Response
from kubeshim.api.paths import Target
from kubeshim.api.status import explained
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, part


def retold(answer: Response, old: Target, new: Target, conversion: Conversion) -> Response:
    status = answer.json()
    # A denial has to name the group in which the caller needs rights.
    if dig(status, "kind") != "Status" or answer.code == 403:
        return answer
    _rename_resource(status, old, new)
    _rename_fields(status, conversion)
    answer = answer.with_json(status)
    for pattern, why in conversion.stricter.items():
        if answer.code == 422 and re.search(pattern, status.get("message", "")):
            return explained(answer, why)
    return answer


def _rename_resource(status: Object, old: Target, new: Target) -> None:
    details = part(status, "details")
    if details.get("kind") == new.plural and details.get("group", "") == new.group:
        details["group"] = old.group
        if "message" in status:
            status["message"] = status["message"].replace(f'{new.resource} "', f'{old.resource} "', 1)


def _rename_fields(status: Object, conversion: Conversion) -> None:
    for cause in entries(status, "details", "causes"):
        field = cause.get("field")
        if not field:
            continue
        for pattern, old_path in conversion.old_paths.items():
            cause["field"] = re.sub(pattern, old_path, cause["field"])
        status["message"] = status.get("message", "").replace(f"{field}:", f"{cause['field']}:")
