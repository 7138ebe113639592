"""Objectives: their definitions, counts and reports."""
