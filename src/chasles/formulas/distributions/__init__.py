"""Densities on SO3, relative to the uniform probability measure."""
