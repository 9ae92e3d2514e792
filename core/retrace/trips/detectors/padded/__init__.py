"""Finds real traces that were made to measure longer."""
