"""What a model's files hold and where they come from, found without building a net."""
