"""The built-in rules. Every module here defines one, as `rule`."""
