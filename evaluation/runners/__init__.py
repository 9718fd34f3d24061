"""Gets a model's replies. Only modules in this package import torch, openai or ray."""
