"""Collectives in artifacts, and DistributedDataParallel around the torch.compile back end."""
