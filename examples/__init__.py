"""Working examples for integrators."""
