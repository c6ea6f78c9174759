"""Runs integer tables in fewer bits, on the guess that their values fit."""
