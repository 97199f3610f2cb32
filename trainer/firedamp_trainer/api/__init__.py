"""`read`, `train`, `load` and `backtest`, which Python programs and the commands both call."""
