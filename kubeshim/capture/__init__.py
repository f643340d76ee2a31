"""Traffic written down safely, and explained afterwards.

`recorder` watches the exchanges, `redact` decides what of each may be kept, and `files` stores that as `records`.
`report` reads only those files, so it cannot show more than they hold.
"""
