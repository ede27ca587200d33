"""What surrounds the pipeline: the command line, the dev cluster and the manifests."""
