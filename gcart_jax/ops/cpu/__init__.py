"""CPU implementations, each tested against its reference implementation."""
