"""Protobuf bodies, read as the JSON that they stand for. Import this only where such a body has to be read."""
