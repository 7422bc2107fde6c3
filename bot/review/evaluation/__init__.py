"""`errand eval`: cases from a YAML file, run through the real loop and graded."""
