"""The import hook. It does only what the wire cannot, and changes no result that a script could have relied on.

This package is copied into kubeshim's private folder, and runs in the script's interpreter, which may be Python 2.7.
So it uses the standard library alone, imports its own modules relatively, and keeps to syntax that 2.7 reads.

- `sitecustomize` is what Python imports as it starts. It waits for a client to be imported.
- `frame` applies the jobs' patches, and `channel` talks to kubeshim.
- `jobs` has one module a job. Only those that are switched on are copied.
- `routes` and `transports` send a client's connections to kubeshim.
- `asynchronous` holds what only Python 3 can read.
"""
