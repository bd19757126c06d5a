"""From pixels to tracks: features, the choice of pairs, verification, linking, and alignment of patches."""
