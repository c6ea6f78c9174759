"""From files of models to the tables that the kernels take."""
