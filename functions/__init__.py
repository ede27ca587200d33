"""The pipeline: a watcher and five stateless functions. None imports another."""
