"""The fixtures are in tests/conftest.py, which tests/root shares, and the World in tests/harness."""
