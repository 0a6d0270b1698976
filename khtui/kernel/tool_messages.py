"""How compilers, linkers and Kbuild word their complaints, for all that read them.

Verification reads a tool's own output, from the start of each line. `reports` searches mail and
logs for the same words. These are patterns without flags, and also fit into a verbose one.
"""

LD_SAYS = r"undefined\sreference\sto|multiple\sdefinition\sof"
LLD_SAYS = r"duplicate\ symbol|undefined\ symbol"
MODPOST = r"(?:ERROR|WARNING|FATAL):\ modpost:"
NO_RULE = r"No\ rule\ to\ make"
UNMET = r"WARNING:\ unmet\ direct"
KUNIT_FAILURE = r"(?:EXPECTATION|ASSERTION)\ FAILED\ at\ "
