"""What `petpacs doctor` checks."""
