"""The way of a record through a worker: source, watermark, merge, shuffle and sink."""
