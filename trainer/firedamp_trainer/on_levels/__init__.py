"""The papers' forecasters: a one-step network on min-max levels, fed back over the horizon."""
