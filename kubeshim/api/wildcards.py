"""The wildcards of a pattern, which is a path such as ("status", "conditions", EACH, "type")."""

# Every entry of a list.
EACH = "[]"
# Every value of a map.
EACH_VALUE = "{}"
