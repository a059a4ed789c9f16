"""The checks of `leash doctor`, which find what is wrong before anything is spent."""

from leash.cli.doctor.checks import Check, Doctor

__all__ = ["Check", "Doctor"]
