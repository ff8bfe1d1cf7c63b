"""Decides who hears what, each decision with a named reason. No network, no clock."""
