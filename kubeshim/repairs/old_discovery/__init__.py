"""Removed versions in discovery and OpenAPI, for tools that look there before they call."""

NAME = "old-discovery"
