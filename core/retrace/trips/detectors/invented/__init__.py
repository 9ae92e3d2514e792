"""Finds traces that a GPS simulator or a route planner made."""
