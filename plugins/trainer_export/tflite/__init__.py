"""TFLite, and Circle, which has the same schema for all that we write."""
