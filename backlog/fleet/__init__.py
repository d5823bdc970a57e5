"""The board's side of the runners."""
