"""What the families share: shape rules, constant evaluation, windows and handles."""
