import re
import subprocess
import sys
import tomllib
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from sectio.rpc.wire import sectio_pb2, sectio_pb2_grpc

ROOT = Path(__file__).resolve().parents[2]


def test_the_committed_stubs_match_the_proto(tmp_path):
    compiled = tmp_path / "compiled"
    arguments = ["-Isectio/rpc/wire=proto/sectio/v1", f"-o{compiled}", "proto/sectio/v1/sectio.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *arguments], cwd=ROOT, check=True)
    (fresh,) = FileDescriptorSet.FromString(compiled.read_bytes()).file
    for message in (*fresh.message_type, *(inner for outer in fresh.message_type for inner in outer.nested_type)):
        for field in message.field:
            field.ClearField("json_name")
    assert fresh == FileDescriptorProto.FromString(sectio_pb2.DESCRIPTOR.serialized_pb)
    served = {name for name in vars(sectio_pb2_grpc.SectioServicer) if not name.startswith("_")}
    assert served == {method.name for method in fresh.service[0].method}


def test_the_lower_bounds_are_those_that_the_stubs_demand():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    generated = re.search(r"Protobuf Python Version: (\S+)", Path(sectio_pb2.__file__).read_text(encoding="utf-8"))
    assert f"protobuf>={generated[1]}" in dependencies
    assert f"grpcio>={sectio_pb2_grpc.GRPC_GENERATED_VERSION}" in dependencies
