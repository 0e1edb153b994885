"""A model server on loopback that a real host CLI talks to, and that answers as it is told."""
