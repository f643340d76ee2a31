"""Programs that run in a client's processes. They use the standard library alone, and are copied to its folder."""
