"""Tests of the adapters for agent frameworks."""
