"""The prompt: telling Python from commands, running both, and completing them."""
