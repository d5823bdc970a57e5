"""What every operation stands on: who asks, refusals, the write lock, leases and keys."""
