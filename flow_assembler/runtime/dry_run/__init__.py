"""Runs a flow in lfx with stand-ins for the world, and decides whose fault each failure is."""
