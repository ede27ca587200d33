"""What the driver does to each kind, as a user would, and how it knows that the work is done."""
