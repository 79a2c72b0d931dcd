"""What lies beneath blobs and layers: storage, weights, options and the registry."""
