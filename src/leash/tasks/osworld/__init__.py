"""OSWorld: its tasks, its machines and its result folders."""
