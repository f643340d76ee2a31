"""Putting the proxy in a script's path: its listeners, its private folder, and the command that uses them."""
