"""The compiled part of the simulator: several recordings at once, one in each SIMD lane."""
