"""Each operator of a graph while it runs, and the queues between them."""
