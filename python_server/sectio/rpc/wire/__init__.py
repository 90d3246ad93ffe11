"""Generated from proto/. After changing the contract, run this in the repository's root:

python -m grpc_tools.protoc -Isectio/rpc/wire=proto/sectio/v1 proto/sectio/v1/sectio.proto \\
    --python_out=python_server --pyi_out=python_server --grpc_python_out=python_server
"""
