"""The baselines that leash is compared with, each of which runs as a strategy in the same loop."""
