"""The Kubernetes API on the wire: messages, paths, documents, Status and discovery."""
