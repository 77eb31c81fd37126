"""Faults that are injected into the real programs from outside. docs/faults.md describes the method."""
