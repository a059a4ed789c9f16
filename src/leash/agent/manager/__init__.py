"""The Manager: plans subgoals, checks them on screen, and judges tasks that have no check."""
