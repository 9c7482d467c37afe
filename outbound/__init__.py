"""What all HTTP calls to other services share."""
