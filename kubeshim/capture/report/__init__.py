"""A capture or an audit log, explained.

`from_capture` and `from_audit` sum their input up as `findings`, and `verdict` judges those. Each output format has a
module, and takes every count from the findings.
"""
