"""Mirrors of the OTLP messages: the same bytes on the wire, under other field names or types."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import cast

from google.protobuf import message_factory
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message

Change = Callable[[FieldDescriptorProto], None]


@cache
def mirror(message: type[Message], change: Change) -> type[Message]:
    """The class that `message` would be, had `change` been made to every field of the schema."""
    pool = DescriptorPool()
    for file in dict.fromkeys(_with_imports(cast(FileDescriptor, message.DESCRIPTOR.file))):
        schema = FileDescriptorProto.FromString(file.serialized_pb)
        _change_fields(schema.message_type, change)
        pool.AddSerializedFile(schema.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(message.DESCRIPTOR.full_name))


def _with_imports(file: FileDescriptor) -> list[FileDescriptor]:
    return [*(each for imported in file.dependencies for each in _with_imports(imported)), file]


def _change_fields(messages: Iterable[DescriptorProto], change: Change) -> None:
    for message in messages:
        for field in message.field:
            change(field)
        _change_fields(message.nested_type, change)
