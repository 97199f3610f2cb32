"""Windows in, forecasts and estimates out."""
