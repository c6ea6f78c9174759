"""What users write down: kernels, records and annotations, and where their source is."""
