"""What kubeshim tells its user: the log, the summary of a run, and metrics."""
