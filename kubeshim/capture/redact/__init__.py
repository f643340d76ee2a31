"""What of an exchange may be written down. Every rule fails closed: what is not understood is not kept.

`http` covers URLs and headers, `documents` covers JSON, and `messages` covers text that may quote either.
`credentials` recognises a credential by its name or its form, and `placeholders` makes what stands in its place.
"""

REDACTED = "[redacted]"
