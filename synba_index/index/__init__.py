"""The index file and look-ups in it. Imports only NumPy and h5py."""
