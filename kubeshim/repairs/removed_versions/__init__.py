"""Removed API versions, served by their successors.

`table` lists them, and `translate` is the step that sends a call on to the successor. Where two versions differ, the
module named after the API group holds the conversion of one object, which `lens` hands to the view.
"""
