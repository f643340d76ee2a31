"""Patches, read and evaluated as the server does. Nothing here sends a request or knows of a repair."""
