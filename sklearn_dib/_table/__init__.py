"""From frames as users have them to tensors. Nothing here trains."""
