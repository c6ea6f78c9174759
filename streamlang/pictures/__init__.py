"""Pictures of graphs, and the shapes, colours and wording that reports share with them."""
