"""The guards: each module looks for one family of tricks in the structure of a diff."""
