"""What of an exchange may be written down. Every rule fails closed: what is not understood is not kept.

`heads` covers URLs and headers, `documents` covers JSON, and `messages` covers text that may quote either.
"""

REDACTED = "[redacted]"
