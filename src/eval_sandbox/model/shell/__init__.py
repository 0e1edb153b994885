"""Reads shell as a shell would: which commands a line ran, and what each did with files.

`reader.commands_of` is the way in. tree-sitter-bash parses; nothing is executed.
"""
