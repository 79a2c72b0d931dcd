"""The measured schedule: time both sides, choose the cheapest placement, confirm it and remember it."""
