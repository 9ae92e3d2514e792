"""What the detectors of invented and of padded traces share."""
