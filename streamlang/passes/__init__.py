"""IR to IR, one file a pass. `pipeline.py` gives the order."""
