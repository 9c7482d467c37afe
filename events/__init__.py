"""HTTP and broker events become deliveries: intake, rules and their timing."""
