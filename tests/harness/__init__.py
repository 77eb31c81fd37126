"""What the tests, the demo and the benchmark share: a throwaway user's world, and the programs under test."""

from harness.world import BIN, Run, World, wait_until

__all__ = ["BIN", "Run", "World", "wait_until"]
