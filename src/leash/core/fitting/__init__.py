"""Fitting a policy to a bank."""
