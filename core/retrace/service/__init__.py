"""The HTTP service that scores trips and payments live."""
