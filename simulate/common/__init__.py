"""What every layer may use: errors, statuses, progress bars and the count of cores."""
