"""One module a repair, which ends with its RECORD. A repair that is a package has it in `record.py`.

Nothing else lives here, and nothing here opens a socket. `kubeshim repairs` lists them in the order in which they run.
"""
