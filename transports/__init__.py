"""One module per protocol, and the providers that use them."""
