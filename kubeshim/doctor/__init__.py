"""A read-only examination of a cluster and a client. `examine` tells its course, and the rest hold the checks."""
