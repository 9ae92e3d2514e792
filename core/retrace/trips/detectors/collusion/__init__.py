"""Drivers and riders who farm trips together."""
