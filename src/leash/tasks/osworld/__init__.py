"""Support for the OSWorld benchmark: its task files, its machines and its result folders."""
