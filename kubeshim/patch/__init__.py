"""Patches, read and evaluated as the server does."""
