"""Variables, and what updates them."""
