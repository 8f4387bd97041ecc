"""All that scoring needs. A copy ships inside every saved model, so imports here are relative and few."""
