"""CEIL (Ye et al., 2023): EPR's towers, trained further to choose sets under a determinantal point process."""
