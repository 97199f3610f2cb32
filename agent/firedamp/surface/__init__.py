"""What runs at the surface: the subscriber's rules, and `firedamp watch`, which applies them."""
