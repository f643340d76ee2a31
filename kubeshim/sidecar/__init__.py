"""kubeshim inside a pod: what `inject` adds to a manifest, and what `serve --in-cluster` finds there."""
