"""The steps that fit a policy to a bank. `fit` runs them in order."""
