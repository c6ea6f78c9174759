"""The simulated machines, for tests that hold on all of them."""

from streamlang.backends.sim.machine_file import bundled_names

MACHINES = bundled_names()


def machine_for(seed):
    return MACHINES[seed % len(MACHINES)]
