"""`trainer tune`: what it searches, its trials, its study and its result."""
