"""Groups entries into boards, and ranks them."""
