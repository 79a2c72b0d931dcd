"""Nets that tools build for themselves."""
