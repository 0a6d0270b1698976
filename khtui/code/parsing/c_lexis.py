"""What a comment or a literal is in C, as patterns that the index, verify and the guards share."""

COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)|//(?:[^\n\\]++|\\\r?\n|\\)*+"
STRING = r'"(?:[^"\\\n]++|\\\r\n|\\(?s:.))*+"'
CHARACTER = r"'(?:[^'\\\n]|\\(?s:.)){1,8}+'"
"""Short, so that an apostrophe in `#error` or in assembly opens nothing."""
