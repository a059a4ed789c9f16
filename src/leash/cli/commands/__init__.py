"""The commands. Each imports its slow modules only when it is called, so --help is quick."""
