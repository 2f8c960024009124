"""Looking for shortcuts in a dataset that would flatter any learner."""
