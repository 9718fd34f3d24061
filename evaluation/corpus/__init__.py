"""An audit of training data: whom it mentions, how it frames them, and what it teaches."""
