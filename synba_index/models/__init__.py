"""Loading, batching and the auxiliary models. Inference methods map a list to a list."""
