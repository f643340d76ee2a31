"""One module a job. Each has a record of the same name in `kubeshim.repairs`."""
