"""What other packages need on a virtual GPU. imports.py calls each module's install()."""
