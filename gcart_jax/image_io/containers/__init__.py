"""Byte-level readers and writers of the metadata in image files. None of them decodes pixels.

Encoders parse metadata and serialize it again, which breaks the offsets inside maker notes. So
pixels are encoded without metadata, and these modules insert the original bytes afterwards.
"""
