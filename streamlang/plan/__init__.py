"""Strategies: from a graph, its costs and a node count to a `Plan` of what runs where."""
