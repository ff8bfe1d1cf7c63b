"""The parts of `benchmarks.hour`: a busy repository, and the two senders that can serve it."""
