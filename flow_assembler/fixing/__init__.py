"""Tries the rules' moves on a flow, and keeps those that pass the proof."""
