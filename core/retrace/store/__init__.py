"""What users keep: fleets' histories, datasets and runs, with their audit trail and backup."""
