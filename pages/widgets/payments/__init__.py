"""The parts of the Payments page, and its review desk."""
