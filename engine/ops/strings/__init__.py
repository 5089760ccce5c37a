"""Text, its conversions and its hashes."""
