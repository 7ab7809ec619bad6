"""Hardware, compilation, sharding, threads and file writes."""
