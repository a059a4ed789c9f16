"""`leash serve`: the episode loop behind two HTTP endpoints, the episode API and the gateway."""
