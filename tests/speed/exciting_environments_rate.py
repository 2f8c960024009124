"""Prints the simulated seconds per CPU-second of exciting-environments' PMSM, at its best batch size.

test_simulator.py runs this in that package's own environment, since it pins an older NumPy.
"""

import time

import jax
from exciting_environments import PMSM

STEP_S, STEPS = 1e-4, 2000


def rate(batch):
    motors = PMSM(batch_size=batch, tau=STEP_S)
    _, state = motors.vmap_reset()
    actions = jax.numpy.full((batch, STEPS, 2), 0.01)
    simulate = jax.jit(lambda state, actions: motors.vmap_sim_ahead(state, actions, STEP_S, STEP_S)[0])
    times = []
    for _ in range(6):  # the first compiles
        start = time.process_time()
        simulate(state, actions).block_until_ready()
        times.append(time.process_time() - start)
    return batch * STEPS * STEP_S / min(times)


print(max(map(rate, (64, 256, 1024))))
