"""Letting go of data: by age, or on request."""
