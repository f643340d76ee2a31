"""Client releases: how each is recognised, and what each accepts."""
