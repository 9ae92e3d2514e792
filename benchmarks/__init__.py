"""Measures Retrace beside its peers. See docs/performance/."""
