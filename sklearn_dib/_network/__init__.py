"""Encoders and decoders, with a leading axis for the members that train side by side."""
