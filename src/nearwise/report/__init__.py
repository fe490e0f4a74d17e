"""Plots of results, and the HTML page. Results themselves display only as tables."""
