"""The plan of arms, one job's training, and the coordinator that hands jobs out."""
