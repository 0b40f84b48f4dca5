"""Serial devices: the Grbl stage, detectors, the raster and the handshake."""
