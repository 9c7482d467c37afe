"""What staff write: mailings and templates."""
