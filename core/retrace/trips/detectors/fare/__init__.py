"""Bills that the trace or the fleet's tariff does not support."""
