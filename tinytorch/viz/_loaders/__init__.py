"""Views of a DataLoader: which samples land in which batch, and where the time goes."""
