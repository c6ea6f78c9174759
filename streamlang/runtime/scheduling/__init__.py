"""Turns a plan into a network of actors, and runs that on the nodes."""
