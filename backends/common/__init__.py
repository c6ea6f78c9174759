"""What compiling backends share: the calling convention, the choice of mapping, the cache."""
