"""The beta SubjectAccessReview and LocalSubjectAccessReview."""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, move, part


class AccessReview(Conversion):
    def to_old(self, live: Object) -> None:
        move(part(live, "spec"), "groups", "group")

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        # The old version ignored this key, and honouring it could turn a denial into a grant.
        part(body, "spec").pop("groups", None)
        move(part(body, "spec"), "group", "groups")
