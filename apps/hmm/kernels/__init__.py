"""The stages of the search, and the records that they pass on."""
