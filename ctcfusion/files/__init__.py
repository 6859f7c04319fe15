"""Reading and writing the files that users keep around a decoder."""
