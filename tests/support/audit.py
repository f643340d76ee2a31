"""Which requests reached the apiserver, from its audit log."""

import json
from contextlib import contextmanager

# A request is logged as it arrives, so its entry is on disk before its answer is sent.
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}


class Audit:
    def __init__(self, folder):
        self._log = folder / "audit.log"
        policy = folder / "policy.json"
        policy.write_text(json.dumps(POLICY))
        self.flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}", "--audit-log-maxsize=10000"]

    @contextmanager
    def requests(self):
        """A list that, after the block, holds the audit event of each request made in it."""
        events = []
        start = self._log.stat().st_size
        yield events
        with self._log.open("rb") as log:
            log.seek(start)
            events.extend(json.loads(line) for line in log if line.endswith(b"\n"))
