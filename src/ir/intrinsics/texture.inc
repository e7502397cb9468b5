// Textures and surfaces.
