"""What the backends that talk to a model server share."""
