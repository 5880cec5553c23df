"""Times indexers on a generated chain, and checks what they store against it."""
