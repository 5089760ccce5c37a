"""Sessions that initialize or restore themselves, and save as they go."""
