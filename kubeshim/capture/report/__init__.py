"""A capture, explained: `visits` joins its records, `findings` sums them up, and each format has a module."""
