"""The default method: a mean image and a few basis images, fitted robustly."""
