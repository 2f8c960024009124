"""Prints the simulated seconds per CPU-second of exciting-environments' PMSM, at its best batch size.

test_simulator.py runs this in that package's own environment, since it pins an older NumPy.
"""

import time
from functools import partial

import jax
from exciting_environments import PMSM

STEP_S, STEPS = 1e-4, 1000


def rate(batch):
    motors = PMSM(batch_size=batch, tau=STEP_S)
    _, state = motors.vmap_reset()
    actions = jax.numpy.full((STEPS, batch, 2), 0.01)
    # A scan over vmap_step is about four times as fast as the package's own vmap_sim_ahead.
    simulate = jax.jit(partial(jax.lax.scan, lambda state, action: motors.vmap_step(state, action)[::-1]))
    times = []
    for _ in range(6):  # the first compiles
        start = time.process_time()
        simulate(state, actions)[1].block_until_ready()
        times.append(time.process_time() - start)
    return batch * STEPS * STEP_S / min(times)


print(max(map(rate, (32, 128, 256, 1024))))
