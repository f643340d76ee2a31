"""Helm release records that stay usable without kubeshim."""
