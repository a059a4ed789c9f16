"""The jobs behind the commands: collect, fit and compare."""
