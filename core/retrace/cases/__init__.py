"""Signals, their evidence, standing cases, the review queue and verdicts."""
