"""What C's comments, literals and commonest directives look like, as patterns for str or bytes."""

COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)|//(?:[^\n\\]++|\\\r?\n|\\)*+"
STRING = r'"(?:[^"\\\n]++|\\\r\n|\\(?s:.))*+"'
CHARACTER = r"'(?:[^'\\\n]|\\(?s:.)){1,8}+'"
"""Short, so that an apostrophe in `#error` or in assembly opens nothing."""
TOKEN = rf"\w+|{STRING}|{CHARACTER}|->|\+\+|--|&&|\|\||<<=?|>>=?|[-+*/%&|^<>=!]=|[^\s\\]"
INCLUDE = r'#[ \t]*include(?:_next)?[ \t]*([<"][^>"\n]+)[>"]'
"""Its group is the file's name, after the opening `<` or `"`."""
DEFINE = r"#[\s\\]*define[\s\\]+([A-Za-z_]\w*)(?:\(([^)]*)\)?)?"
"""Its groups are the macro's name and, if it takes arguments, its parameters."""
