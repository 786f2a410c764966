"""What a model is asked beside its present answer: what lies ahead, what each input does, why."""
