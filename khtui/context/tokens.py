"""Estimating tokens without a provider's tokenizer."""


def estimate_tokens(text: str) -> int:
    """Count a quarter of a token for an ASCII character, and about one for a CJK character."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return (len(text) + 3) // 4 + extra_bytes * 3 // 8
