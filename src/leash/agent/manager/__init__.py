"""The Manager, which plans subgoals, reviews them and judges tasks that have no check."""
