"""The learners that are no networks."""
