"""Lifetime counts, and the awards that they earn."""
