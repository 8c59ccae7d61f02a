"""What a run stores: the frame log, its metadata, pictures and reviews."""
