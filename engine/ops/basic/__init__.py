"""Constants, identities, side effects and other plumbing."""
