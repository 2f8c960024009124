"""Public sets of real recordings, one file each."""
