"""Bolt listeners, cards, rendering and delivery. It knows no SQL."""
