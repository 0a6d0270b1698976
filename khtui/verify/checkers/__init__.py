"""The checks that need no kernel object: one module for each tool."""
