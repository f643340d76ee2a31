"""`kubeshim webhook`: a mutating admission webhook that adds the sidecar to pods as they are created."""
