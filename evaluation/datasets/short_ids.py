"""Stand-ins for item ids that a batch API won't take."""

from dataset_builder.items.ids import SHORT_ID, short_id

__all__ = ["SHORT_ID", "short_id"]
