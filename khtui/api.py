"""The operations, as a client names them: `client.invoke(api.ledger_entry, id=3)`.

mypy reads `api.pyi` and sees each operation's real signature. At run time `api.x` is only the name
"x", so that a client imports none of the service's code.
"""


def __getattr__(name: str) -> str:
    if name.startswith("_"):
        raise AttributeError(name)
    return name
