"""The episode viewer: its data, and the server of `leash view`."""
