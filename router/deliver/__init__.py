"""Sends what a plan holds, and records each ping once it has arrived."""
