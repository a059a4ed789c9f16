"""Finds what is wrong with a set-up before anything is spent."""

from leash.cli.doctor.checks import Check, Doctor

__all__ = ["Check", "Doctor"]
