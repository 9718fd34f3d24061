"""Turns scenarios, identities and pressures into the FairStress datasets."""
