"""Do the other judges, and repeats, keep the verdict's promises?"""
