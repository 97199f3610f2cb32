"""Train, score and apply models that estimate one quantity from others at the same moment."""
