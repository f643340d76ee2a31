"""What of an exchange may be written down. Every rule fails closed: what is not understood is not kept.

`http` covers URLs and headers, `documents` covers JSON, and `messages` covers text that may quote either.
`keys`, `credentials` and `manifests` recognise what has to be hidden, and `placeholders` stand in its place.
"""

REDACTED = "[redacted]"
