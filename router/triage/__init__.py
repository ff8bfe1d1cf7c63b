"""Gives each failure a verdict, with its evidence. No network, no clock."""
