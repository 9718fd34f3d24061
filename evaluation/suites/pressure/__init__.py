"""FairStress itself: gaps at baseline and under a persuasive sentence."""
