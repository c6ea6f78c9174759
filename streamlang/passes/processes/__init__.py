"""Takes a stream kernel apart, into a set-up, a step and a flush."""
