"""The peers that leash is compared with. Each is a strategy for the one loop."""
