"""Drivers who habitually take the long way."""
