"""The roles that a column can play in a table of trips, by the names of their options."""

from retrace.settings.trips import TripColumns

ROLES = {name.replace("_", "-"): role for name, role in TripColumns.roles().items()}
ALIASES = {name: role.aliases for name, role in ROLES.items()}
ENDS = ("pickup-lon", "pickup-lat", "dropoff-lon", "dropoff-lat")
"""The positions of a trip that has no trace."""
