"""The Plotly charts."""
