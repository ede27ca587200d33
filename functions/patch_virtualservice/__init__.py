"""Writes the VirtualService, and the DestinationRule and Services that go with it."""
