"""Scores trips and payments as they happen, with the scan's detectors and the fleet's history."""
