"""Everything that runs inside a round of a search. `round.py` is the top."""
