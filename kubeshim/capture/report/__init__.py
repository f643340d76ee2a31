"""A capture, explained: `exchanges` joins its records, `findings` sums them up, and each format has a module."""
