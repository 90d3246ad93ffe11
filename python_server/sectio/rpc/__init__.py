"""The gRPC server and its Python client."""
