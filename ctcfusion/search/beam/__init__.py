"""The beam: how one frame extends, merges and prunes the prefixes."""
