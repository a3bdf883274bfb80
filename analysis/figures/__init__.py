"""Figures. Each plotting function answers one question, on the Axes given or on a new one."""
