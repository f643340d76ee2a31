"""What Kubernetes looks like on the wire and on disk. Nothing here knows about repairs."""
