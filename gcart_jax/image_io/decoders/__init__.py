"""The backends of `decode_photo`, each of which turns a file's content into a `Raster`."""
