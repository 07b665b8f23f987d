"""Reads flows from files, ZIPs and bytes, within limits, and gives each its canonical form and hash."""
