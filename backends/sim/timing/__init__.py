"""The cycles of one kernel call, from its schedules and its profile."""
