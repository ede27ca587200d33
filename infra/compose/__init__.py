"""What docker-compose.yml needs beyond the parts themselves."""
