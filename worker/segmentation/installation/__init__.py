"""From a download, an archive or a folder to a model in the library."""
