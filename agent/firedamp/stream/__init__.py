"""From readings to model inputs: clock, derived inputs, grid, imputer, scaler."""
