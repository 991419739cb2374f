"""What a bundle includes and omits, and how other hosts supply the rest."""
