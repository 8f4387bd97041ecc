"""Losses, their derivatives, and the adapters that hand them to a booster."""
