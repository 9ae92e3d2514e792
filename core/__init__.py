"""Retrace's logic. Only `core.server` imports Streamlit."""
