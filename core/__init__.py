"""Retrace's logic. Only the launcher imports Streamlit."""
