"""The clustering methods on users' own images and tables: files in, labels, pictures and scores out."""
