"""kubeshim inside a pod: what `inject` and the webhook add to it, and what `serve --in-cluster` finds there."""
